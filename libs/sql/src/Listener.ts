import { errorText } from "@countersign/model"
import { SqlError } from "@effect/sql/SqlError"
import { Effect, RcRef, type Scope, Stream } from "effect"
import pg from "pg"
import type { DatabaseService } from "./Database.js"

const failed = (cause: unknown): SqlError => new SqlError({ cause, message: `Failed to listen: ${errorText(cause)}` })

/**
 * `listen` for the application's client, with one connection for all channels. That of @effect/sql-pg makes one that we
 * could not watch: when it dies its streams go deaf, and when it falls silent they never close.
 */
export const makeListen = ({
  connectApart
}: DatabaseService): Effect.Effect<(channel: string) => Stream.Stream<string, SqlError>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const shared = yield* RcRef.make({ acquire: Effect.mapError(connectApart, failed) })
    const { withPermits } = yield* Effect.makeSemaphore(1)
    const send = (client: pg.PoolClient, text: string): Effect.Effect<unknown, SqlError> =>
      withPermits(1)(Effect.tryPromise({ try: () => client.query(text), catch: failed }))

    return (channel) =>
      Stream.asyncPush<string, SqlError>((emit) =>
        Effect.gen(function* () {
          const client = yield* RcRef.get(shared)
          const hear = (heard: pg.Notification): void => {
            if (heard.channel === channel && heard.payload) emit.single(heard.payload)
          }
          const fail = (cause: unknown): void => emit.fail(failed(cause))
          yield* Effect.acquireRelease(
            Effect.sync(() => client.on("notification", hear).on("error", fail)),
            () => {
              client.off("notification", hear).off("error", fail)
              return Effect.ignore(send(client, `unlisten ${pg.escapeIdentifier(channel)}`))
            }
          )
          yield* send(client, `listen ${pg.escapeIdentifier(channel)}`)
        })
      )
  })
