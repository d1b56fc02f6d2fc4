import { Effect, Either, Layer } from "effect"
import { evolve, fresh, type SessionKey, type SessionState } from "./SessionState.js"
import { IssuerStore, type IssuerStoreService, SessionStore, type SessionStoreService } from "./Stores.js"

const nameOf = ({ workerSession, task }: SessionKey) => `${workerSession.length}:${workerSession}${task}`

// Each change reads, decides and writes within one synchronous step, so no other fiber can come between.

const sessionStore = (): SessionStoreService => {
  const sessions = new Map<string, SessionState>()
  return {
    transact: (key, decide) =>
      Effect.suspend(() => {
        const name = nameOf(key)
        const state = sessions.get(name)
        return Either.map(decide(state), ({ result, event }) => {
          if (event) sessions.set(name, evolve(state ?? fresh(key), event))
          return result
        })
      })
  }
}

const issuerStore = (): IssuerStoreService => {
  const sequences = new Map<string, bigint>()
  return {
    issue: (key, mint) =>
      Effect.suspend(() => {
        const name = nameOf(key)
        const last = sequences.get(name) ?? 0n
        return Either.map(mint(last), (envelope) => {
          if (envelope.sequence > last) sequences.set(name, envelope.sequence)
          return envelope
        })
      })
  }
}

/** Both stores, for as long as the layer lives. After a restart, an envelope that is still fresh applies again. */
export const memoryStores: Layer.Layer<SessionStore | IssuerStore> = Layer.merge(
  Layer.sync(SessionStore, sessionStore),
  Layer.sync(IssuerStore, issuerStore)
)
