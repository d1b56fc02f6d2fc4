// The stream of the envelopes that were issued for one worker and task.
import type { Envelope, SessionKey } from "@countersign/envelope"
import type { Change } from "@countersign/ledger"
import { type Caller, draft, type Entry } from "@countersign/model"
import type { PayloadsService } from "@countersign/payloads"
import type { Limits, Order } from "./Control.js"
import { aboutSession, retainWire, sessionId } from "./SessionEntries.js"

/** All that the stream comes to. Each event carries it, so only the last is read. */
export interface Issued {
  readonly position: number
  readonly lastSequence: bigint
  readonly order: Order | undefined
}

export const issuerKind = "issuer"

export const issuerStream = (organizationId: string, key: SessionKey): string =>
  `${issuerKind}/${sessionId(organizationId, key)}`

export const issuedOf = (last: Entry | undefined): Issued => ({
  position: last?.streamVersion ?? 0,
  lastSequence: BigInt(String(last?.event?.lastSequence ?? 0)),
  order: last?.event?.order as Order | undefined
})

const stateUnder = ({ stopped, packages }: Limits): string => {
  if (stopped) return "stopped"
  return packages ? "confined" : "not confined"
}

/** `limits` are given for an operator's correction. */
export const recordIssue = (
  payloads: PayloadsService,
  caller: Caller,
  key: SessionKey,
  before: Issued,
  envelope: Envelope,
  limits?: Limits
): Change => {
  const kept = retainWire(payloads, caller, envelope)
  const sequence = String(envelope.sequence)
  const order = limits ? { ...limits, sequence } : before.order
  const entry = draft({
    ...aboutSession(caller, key, "issued"),
    ...(limits && { summary: `Control of task ${key.task}: corrected, and ${stateUnder(limits)}` }),
    actionKind: "create",
    stream: issuerStream(caller.actor.organizationId, key),
    streamVersion: before.position + 1,
    payloads: [kept.reference],
    event: {
      _tag: "Issued",
      task: key.task,
      envelopeId: envelope.id,
      sequence,
      lastSequence: envelope.sequence > before.lastSequence ? sequence : String(before.lastSequence),
      order: order && { ...order }
    }
  })
  return { entries: [entry], writes: kept.writes }
}
