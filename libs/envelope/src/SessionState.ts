import { type Envelope, scopeOf } from "./Envelope.js"
import type { Scope } from "./Scope.js"

export interface SessionKey {
  readonly workerSession: string
  readonly task: string
}

/** How many ids, nonces and blocking envelopes a session remembers. The sequence alone keeps older ones from applying. */
export const remembered = 1024

/** A session's durable state. The three collections are in the order in which they were filled, oldest first. */
export interface SessionState extends SessionKey {
  leaseGeneration: bigint
  expectedIssuerSession: string | null
  lastSequence: bigint
  lastAppliedId: string
  /** Null while the session is active. */
  blockReason: string | null
  scope: Scope | null
  /** The digest of the envelope that was applied under each id, or null where another implementation applied it. */
  readonly seenIds: Map<string, string | null>
  readonly seenNonces: Set<string>
  /** The digests of envelopes that have blocked the session, and so never will again. */
  readonly blockers: Set<string>
}

/** A `digest` stands for all that an envelope's signature covers, and does not depend on the secret. */
export type SessionEvent =
  | Readonly<{ _tag: "Opened"; leaseGeneration: bigint; expectedIssuerSession: string | null }>
  | Readonly<{ _tag: "Pinned"; expectedIssuerSession: string }>
  | Readonly<{ _tag: "Applied"; envelope: Envelope; digest: string }>
  | Readonly<{ _tag: "Blocked"; blockReason: string; digest: string }>
  | Readonly<{ _tag: "Rebound"; leaseGeneration: bigint }>
  | Readonly<{ _tag: "Cleared" }>

export const fresh = ({ workerSession, task }: SessionKey): SessionState => ({
  workerSession,
  task,
  leaseGeneration: 0n,
  expectedIssuerSession: null,
  lastSequence: 0n,
  lastAppliedId: "",
  blockReason: null,
  scope: null,
  seenIds: new Map(),
  seenNonces: new Set(),
  blockers: new Set()
})

// A new iterator would step over every entry deleted so far. These stay at the oldest one, and never reach the end.
const oldest = new WeakMap<object, Iterator<string, undefined>>()

export const forgetOldest = (seen: Map<string, unknown> | Set<string>): void => {
  while (seen.size > remembered) {
    let keys = oldest.get(seen)
    if (keys === undefined) oldest.set(seen, (keys = seen.keys()))
    seen.delete(keys.next().value as string)
  }
}

/** Applies a recorded fact, in place: copying the seen sets would cost more than all the rest of receiving. */
export const evolve = (state: SessionState, event: SessionEvent): SessionState => {
  switch (event._tag) {
    case "Opened":
      state.leaseGeneration = event.leaseGeneration
      state.expectedIssuerSession = event.expectedIssuerSession
      return state
    case "Pinned":
      state.expectedIssuerSession = event.expectedIssuerSession
      return state
    case "Applied":
      state.lastSequence = event.envelope.sequence
      state.lastAppliedId = event.envelope.id
      state.scope = scopeOf(event.envelope)
      forgetOldest(state.seenIds.set(event.envelope.id, event.digest))
      forgetOldest(state.seenNonces.add(event.envelope.nonce))
      return state
    case "Blocked":
      state.blockReason = event.blockReason
      forgetOldest(state.blockers.add(event.digest))
      return state
    case "Rebound":
      state.leaseGeneration = event.leaseGeneration
      state.blockReason = null
      return state
    case "Cleared":
      state.blockReason = null
      return state
  }
}
