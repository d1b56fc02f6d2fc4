import { type Envelope, scopeOf, type SessionEvent, type SessionKey, serialize } from "@countersign/envelope"
import { advance, type Change, combine, type Loaded, type Projection } from "@countersign/ledger"
import { authorOf, type Caller, derivedId, type DraftFields, PayloadReference } from "@countersign/model"
import { type PayloadsService, type Staged, subjectOf } from "@countersign/payloads"
import { Schema } from "effect"

/** A session as the ledger has it. 64-bit numbers are decimal text, and the scope's note stays in `envelope`. */
export const SessionRecord = Schema.Struct({
  organizationId: Schema.String,
  workerSession: Schema.String,
  task: Schema.String,
  state: Schema.Literal("active", "blocked"),
  blockReason: Schema.NullOr(Schema.String),
  leaseGeneration: Schema.String,
  expectedIssuerSession: Schema.NullOr(Schema.String),
  lastSequence: Schema.String,
  lastAppliedId: Schema.String,
  scope: Schema.NullOr(Schema.Struct({ exclusive: Schema.Boolean, packageAllowlist: Schema.Array(Schema.String) })),
  /** Where the envelope that is in force is kept. */
  envelope: Schema.NullOr(PayloadReference),
  openedAt: Schema.String,
  changedAt: Schema.String
})
export type SessionRecord = typeof SessionRecord.Type

// Each event carries the whole record, so the gate reads one entry however long the session has lived.
const Event = Schema.Struct({
  _tag: Schema.Literal("Opened", "Pinned", "Applied", "Blocked", "Rebound", "Cleared"),
  session: SessionRecord,
  digest: Schema.optional(Schema.String),
  nonce: Schema.optional(Schema.String)
})

export const envelopeSessions: Projection<SessionRecord, typeof Event.Type> = {
  kind: "session",
  table: "envelope_sessions",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (_, { session }) => session,
  toRow: (session) => session
}

export const sessionId = (organizationId: string, { workerSession, task }: SessionKey): string =>
  derivedId(organizationId, workerSession, task)

/** All that concerns one worker is on one timeline. */
export const aboutSession = (caller: Caller, { workerSession, task }: SessionKey, verb: string): DraftFields => ({
  ...authorOf(caller),
  actionName: `countersign.envelope.${verb}`,
  actionKind: "update",
  targetType: "worker_session",
  targetId: workerSession,
  summary: `Control of task ${task}: ${verb}`
})

/** An envelope's body and note are free text, so it is kept outside the entry. */
export const retainWire = (payloads: PayloadsService, { actor }: Caller, envelope: Envelope): Staged => {
  const { organizationId } = actor
  const subjects = [subjectOf("worker_session", envelope.targetWorkerSession)]
  const description = { organizationId, payloadKind: "envelope", schemaTag: "v1", retentionPolicy: "default", subjects }
  return payloads.stage(description, JSON.stringify(serialize(envelope)))
}

const unblocked = { state: "active", blockReason: null } as const

const changesOf = (event: SessionEvent, kept: Staged | undefined): Partial<SessionRecord> => {
  switch (event._tag) {
    case "Opened":
      return { leaseGeneration: String(event.leaseGeneration), expectedIssuerSession: event.expectedIssuerSession }
    case "Pinned":
      return { expectedIssuerSession: event.expectedIssuerSession }
    case "Applied": {
      const { exclusive, packageAllowlist } = scopeOf(event.envelope)
      return {
        lastSequence: String(event.envelope.sequence),
        lastAppliedId: event.envelope.id,
        scope: { exclusive, packageAllowlist },
        envelope: kept?.reference ?? null
      }
    }
    case "Blocked":
      return { state: "blocked", blockReason: event.blockReason }
    case "Rebound":
      return { ...unblocked, leaseGeneration: String(event.leaseGeneration) }
    case "Cleared":
      return unblocked
  }
}

export const record = (
  payloads: PayloadsService,
  loaded: Loaded<SessionRecord>,
  caller: Caller,
  key: SessionKey,
  event: SessionEvent
): Change => {
  const kept = event._tag === "Applied" ? retainWire(payloads, caller, event.envelope) : undefined
  const before: SessionRecord = loaded.state ?? {
    ...unblocked,
    organizationId: caller.actor.organizationId,
    workerSession: key.workerSession,
    task: key.task,
    leaseGeneration: "0",
    expectedIssuerSession: null,
    lastSequence: "0",
    lastAppliedId: "",
    scope: null,
    envelope: null,
    openedAt: loaded.now,
    changedAt: loaded.now
  }
  const entry = {
    ...aboutSession(caller, key, event._tag.toLowerCase()),
    status: event._tag === "Blocked" ? "denied" : "succeeded",
    payloads: kept && [kept.reference],
    event: {
      _tag: event._tag,
      session: { ...before, ...changesOf(event, kept), changedAt: loaded.now },
      ...("digest" in event && { digest: event.digest }),
      ...("envelope" in event && { nonce: event.envelope.nonce })
    }
  } as const
  return combine(advance(envelopeSessions, loaded, [entry]), { entries: [], writes: kept?.writes ?? [] })
}
