import { lacks, type Operation, operations } from "@countersign/access"
import { EnvelopeError, type IssuerStoreService, type SessionStoreService } from "@countersign/envelope"
import { Journal, retryOnConflict } from "@countersign/ledger"
import { type Caller, draft, type Entry, type Unavailable } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Clock, Duration, Effect } from "effect"
import { issuedOf, issuerStream, recordIssue } from "./IssuedEntries.js"
import { aboutSession, record, sessionId } from "./SessionEntries.js"
import { SessionReader } from "./SessionReader.js"

const rejectionsAnHour = 20

const operationOf = {
  Opened: "sessions.open",
  Pinned: "sessions.open",
  Rebound: "sessions.rebind",
  Cleared: "sessions.clearBlock"
} as const

/** Stores can be had without naming an operation, and a session that was opened can be rebound, so they check too. */
export const permit = (caller: Caller, operation: Operation): Effect.Effect<void, EnvelopeError> => {
  const message = caller.session
    ? "A caller who is bound to a session may not issue envelopes, or open, rebind or clear a session."
    : lacks(caller, operations[operation])?.message
  return message === undefined ? Effect.void : new EnvelopeError({ reason: "UnauthorizedIssuer", message })
}

/**
 * The two stores, writing in one caller's name. A stream's version is their lock. They work outside the caller's
 * transaction, since a decision must be durable before it is returned.
 */
export const ledgerStores = (
  caller: Caller
): Effect.Effect<
  readonly [SessionStoreService, IssuerStoreService],
  never,
  Database | Journal | Payloads | SessionReader
> =>
  Effect.map(Effect.all([Database, Journal, Payloads, SessionReader]), ([database, journal, payloads, reader]) => {
    const { organizationId } = caller.actor

    const lastOf = (stream: string): Effect.Effect<Entry | undefined, Unavailable> =>
      Effect.map(journal.ends([stream]), (historyOf) => historyOf(stream).entries.at(-1))

    const transact: SessionStoreService["transact"] = (key, decide) =>
      Effect.gen(function* () {
        const loaded = yield* reader.load(organizationId, key)
        const { result, event } = yield* decide(yield* reader.stateOf(loaded))
        if (event === undefined) return result
        if (event._tag !== "Applied" && event._tag !== "Blocked") yield* permit(caller, operationOf[event._tag])
        yield* journal.commit(record(payloads, loaded, caller, key, event))
        return result
      }).pipe(retryOnConflict, database.outside)

    // Each hour has a stream, so the bound holds across processes. Junk must not change a decision by failing here.
    const rejected: SessionStoreService["rejected"] = (key, reason, digest) =>
      Effect.gen(function* () {
        const hour = Math.floor((yield* Clock.currentTimeMillis) / Duration.toMillis("1 hour"))
        const stream = `rejections/${sessionId(organizationId, key)}/${hour}`
        const streamVersion = ((yield* lastOf(stream))?.streamVersion ?? 0) + 1
        if (streamVersion > rejectionsAnHour) return
        const event = { _tag: "Rejected", task: key.task, reason, digest, last: streamVersion === rejectionsAnHour }
        const entry = draft({
          ...aboutSession(caller, key, "rejected"),
          status: "denied",
          stream,
          streamVersion,
          event
        })
        yield* journal.commit({ entries: [entry], writes: [] })
      }).pipe(
        retryOnConflict,
        database.outside,
        Effect.catchAll(({ message }) => Effect.logWarning(`A rejected envelope could not be recorded. ${message}`))
      )

    const issue: IssuerStoreService["issue"] = (key, mint) =>
      Effect.gen(function* () {
        yield* permit(caller, "sessions.issue")
        const before = issuedOf(yield* lastOf(issuerStream(organizationId, key)))
        const envelope = yield* mint(before.lastSequence)
        yield* journal.commit(recordIssue(payloads, caller, key, before, envelope))
        return envelope
      }).pipe(retryOnConflict, database.outside)

    return [{ transact, rejected }, { issue }]
  })
