import { Effect, Either, Layer } from "effect"
import { EnvelopeError } from "../Errors.js"
import { evolve, fresh, type SessionKey, type SessionState } from "../SessionState.js"
import {
  IssuerStore,
  type IssuerStoreService,
  SessionStore,
  type SessionStoreService,
  type StoreError
} from "../Stores.js"
import { corrupt, isMissing, locked, read, replace } from "./Disk.js"
import { decodeCounters, decodeState, encodeCounters, encodeState } from "./Format.js"
import { issuerStorePath, sessionStatePath } from "./Paths.js"
import { saveWithSidecar, withSidecar } from "./Sidecar.js"

const sessionPatience = { every: "5 millis", upTo: "15 seconds" } as const
const issuerPatience = { every: "10 millis", upTo: "5 seconds" } as const

const load = (path: string, key: SessionKey): Effect.Effect<SessionState | undefined, StoreError> =>
  Effect.gen(function* () {
    const bytes = yield* read(path)
    if (bytes === undefined) return undefined
    const state = yield* Either.mapLeft(decodeState(bytes), (why) => corrupt(path, why))
    const otherWorker = state.workerSession !== key.workerSession
    if (!otherWorker && state.task === key.task) return yield* withSidecar(path, bytes, state)
    return yield* new EnvelopeError({
      reason: otherWorker ? "WorkerMismatch" : "TaskMismatch",
      message:
        `${path} belongs to another ${otherWorker ? "worker" : "task"}. ` +
        "Names can share a file when they contain __ or characters outside A-Za-z0-9._-: choose another name."
    })
  })

const sessions = (root: string): SessionStoreService => ({
  transact: (key, decide) =>
    Effect.gen(function* () {
      const path = sessionStatePath(root, key)
      // Asking about a session that was never opened leaves no directories behind.
      if (yield* isMissing(path)) {
        const { result, event } = yield* decide(undefined)
        if (event === undefined) return result
      }
      const change = Effect.gen(function* () {
        const state = yield* load(path, key)
        const { result, event } = yield* decide(state)
        if (event === undefined) return result
        const next = evolve(state ?? fresh(key), event)
        yield* saveWithSidecar(path, encodeState(next), next)
        return result
      })
      return yield* locked(path, sessionPatience, change)
    })
})

const issuers = (root: string): IssuerStoreService => ({
  issue: ({ workerSession, task }, mint) => {
    if (workerSession.includes("\0") || task.includes("\0")) {
      const message = "The name of a worker or task cannot contain NUL, which would let two of them share a sequence."
      return new EnvelopeError({ reason: "MissingFields", message })
    }
    const path = issuerStorePath(root)
    const name = `${workerSession}\0${task}`
    const advance = Effect.gen(function* () {
      const bytes = yield* read(path)
      const counters = bytes
        ? yield* Either.mapLeft(decodeCounters(bytes), (why) => corrupt(path, why))
        : new Map<string, bigint>()
      const last = counters.get(name) ?? 0n
      const envelope = yield* mint(last)
      if (envelope.sequence > last) yield* replace(path, encodeCounters(counters.set(name, envelope.sequence)))
      return envelope
    })
    return locked(path, issuerPatience, advance)
  }
})

/**
 * Keeps sessions and sequences under `<root>/.herd/control`, in the files that Go workers use and under their locks.
 * A file that is damaged, over 32 MiB or another session's is refused, and never replaced.
 */
export const fileStores = (root: string): Layer.Layer<SessionStore | IssuerStore> =>
  Layer.merge(Layer.succeed(SessionStore, sessions(root)), Layer.succeed(IssuerStore, issuers(root)))
