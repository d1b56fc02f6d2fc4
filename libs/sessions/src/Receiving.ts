// Receiving all that waits for a session, on behalf of a worker that holds no secret and keeps no state.
import {
  type EnvelopeError,
  EnvelopeSession,
  type Secrets,
  type SessionKey,
  SessionStore,
  type StoreError
} from "@countersign/envelope"
import { Journal, streamEnds } from "@countersign/ledger"
import { type Caller, draft } from "@countersign/model"
import type { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Effect, Stream } from "effect"
import { type ControlledSession, isStopped } from "./Control.js"
import { ledgerStores } from "./LedgerStores.js"
import { aboutSession, sessionId } from "./SessionEntries.js"
import { controlLookup, SessionReader } from "./SessionReader.js"

export interface Received {
  /** Whether the caller has a control session. */
  readonly bound: boolean
  /** The caller must do nothing: its session is stopped or blocked, or was never opened. */
  readonly stopped: boolean
  /** The bodies that verified and were applied just now, oldest first. No one is given them again. */
  readonly instructions: ReadonlyArray<string>
}

const mustStop = (session: ControlledSession | undefined): boolean => session?.state !== "active" || isStopped(session)

/** One statement when nothing waits, and then `secrets` is not run. */
export const receiveWaiting = (
  caller: Caller,
  key: SessionKey,
  secrets: Effect.Effect<Secrets, EnvelopeError>
): Effect.Effect<Received, StoreError, Database | Journal | Payloads | SessionReader> =>
  Effect.gen(function* () {
    const journal = yield* Journal
    const { organizationId } = caller.actor
    const id = sessionId(organizationId, key)
    const stream = `passed/${id}`
    const snapshot = yield* journal.load([
      [controlLookup, id],
      [streamEnds, stream]
    ])
    const { session, issued } = snapshot.get(controlLookup, id)
    const passed = snapshot.get(streamEnds, stream).entries.at(-1)
    const after = Number(passed?.event?.position ?? 0)
    const instructions: Array<string> = []
    // What waits for a blocked session is left for when the block is lifted.
    if (
      session?.state !== "active" ||
      issued.lastSequence <= BigInt(session.lastSequence) ||
      issued.position <= after
    ) {
      return { bound: true, stopped: mustStop(session), instructions }
    }

    const [database, reader] = yield* Effect.all([Database, SessionReader])
    const [store] = yield* ledgerStores(caller)
    const config = { ...key, leaseGeneration: BigInt(session.leaseGeneration), secrets: yield* secrets }
    const { receiveJson } = yield* Effect.provideService(EnvelopeSession.make(config), SessionStore, store)

    /** So that an envelope which was rejected or erased is not tried at every later call. */
    const passOver = Effect.suspend(() => {
      const streamVersion = (passed?.streamVersion ?? 0) + 1
      const event = { _tag: "Passed", task: key.task, position: issued.position }
      const entry = draft({ ...aboutSession(caller, key, "passed"), stream, streamVersion, event })
      return database.outside(journal.commit({ entries: [entry], writes: [] }))
    }).pipe(Effect.catchTag("VersionConflict", () => Effect.void))

    const stopped = yield* Effect.gen(function* () {
      yield* reader.waiting(session, after).pipe(
        Stream.mapEffect(({ wire }) => receiveJson(wire)),
        Stream.takeUntil(({ state }) => state !== "active"),
        Stream.runForEach(({ body }) => Effect.sync(() => body && instructions.push(body)))
      )
      const now = (yield* journal.find(controlLookup, id)).session
      if (now?.state === "active" && BigInt(now.lastSequence) < issued.lastSequence) yield* passOver
      return mustStop(now)
    }).pipe(
      // An instruction is given only once, so a later failure must not hide it. What is left may be a stop.
      Effect.catchIf(
        () => instructions.length > 0,
        ({ message }) => Effect.as(Effect.logWarning(`Not every envelope could be received. ${message}`), true)
      )
    )
    return { bound: true, stopped, instructions }
  })
