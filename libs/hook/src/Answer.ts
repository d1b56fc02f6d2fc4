// One event: claim before the tool, report after it. The gate makes every decision.
import { randomUUID } from "node:crypto"
import { claim, retrying, type Transport } from "@countersign/client"
import { callOf } from "./Call.js"
import type { Dialect } from "./Dialect.js"
import type { ToolEvent } from "./Event.js"
import { keysOf } from "./Keys.js"
import * as Wording from "./Wording.js"

/** An instruction takes the place of the call that it arrives with, since it may be about that very call. */
class Corrected extends Error {
  constructor(readonly by: Wording.Corrections) {
    super()
  }
}

/** A server, or the database. */
export interface Gate {
  readonly transport: Transport
  /** Only a server can verify an envelope without the agent's process holding the secret. */
  readonly receive?: () => Promise<Wording.Corrections>
  /** A sentence. */
  readonly howToApprove: (approvalId: string) => string
}

export interface Manner {
  /** In milliseconds. */
  readonly wait: number
  readonly skipPrompts: boolean
}

/** Enough for a dropped connection. Any longer, and an agent would sit through an outage at every call. */
const retryFor = 2000
const reportFor = 10_000

const notOurs = "The answer is none of Countersign's. Check the hook's URL."

/** What to print for the client. It rejects where the gate could not decide. */
export const beforeTool = async (
  dialect: Dialect,
  event: ToolEvent,
  { transport, receive, howToApprove }: Gate,
  { wait, skipPrompts }: Manner
): Promise<object | undefined> => {
  const intent = dialect.intentOf(event)
  const call = callOf(intent, event.cwd, dialect.project())
  if (event.raw.countersign_dry_run === true) {
    // It never lets the tool run, so an event gains nothing by asking for it.
    const answer = await retrying(() => transport.claim({ ...call, dryRun: true }), retryFor)
    if (answer.state !== "dry_run") throw new Error(notOurs)
    return dialect.deny(Wording.dryRun(answer.would, answer.error?.code))
  }
  const { key, keep } = keysOf(dialect, event, intent).fresh()
  const request = {
    ...call,
    idempotencyKey: key,
    attempt: randomUUID(),
    correlationId: event.sessionId,
    mayNotReport: true
  } as const

  // Before each claim, so that a correction which arrives during a wait for approval comes first too.
  const corrected: Transport["claim"] = async (sent) => {
    const { stopped = false, instructions = [] } = (await receive?.()) ?? {}
    if (stopped || instructions.length > 0) throw new Corrected({ stopped, instructions })
    return transport.claim(sent)
  }

  try {
    const { state } = await claim({ ...transport, claim: corrected }, request, { wait, retryFor })
    if (state === "replayed") return dialect.deny(Wording.alreadyRun)
    if (state !== "claimed") throw new Error(notOurs)
    keep()
    return dialect.allow(skipPrompts)
  } catch (error) {
    if (error instanceof Corrected) return dialect[error.by.stopped ? "stop" : "deny"](Wording.correction(error.by))
    const reason = Wording.refusal(error, howToApprove)
    if (reason === undefined) throw error
    return dialect.deny(reason)
  }
}

export const afterTool = async (dialect: Dialect, event: ToolEvent, { transport }: Gate): Promise<undefined> => {
  const intent = dialect.intentOf(event)
  const key = keysOf(dialect, event, intent).recall()
  const { error, ...report } = dialect.reportOf(event, intent)
  const sent = { ...report, ...(error !== undefined && { error: error.slice(0, 4096) }) }
  await retrying(async () => transport.report((await transport.command({ key })).commandId, sent), reportFor)
}
