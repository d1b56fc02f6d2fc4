import { advanceCheckpoint, readCheckpoint } from "@countersign/export"
import { cursorOf, LedgerStore } from "@countersign/ledger"
import type { Database } from "@countersign/sql"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Array as Arr, Chunk, Effect, Option, Stream } from "effect"
import { api } from "../api/Api.js"
import { Drain } from "../Drain.js"
import { problem } from "../Problems.js"
import { asCaller, type Handlers } from "./Handler.js"

export const tail: Handlers<"tail", LedgerStore | Database | Drain> = HttpApiBuilder.group(api, "tail", (handlers) =>
  Effect.map(Effect.all([LedgerStore, Drain]), ([ledger, drain]) =>
    handlers
      .handle("read", ({ urlParams: { after, limit = 200, waitSeconds = 0, ...filter } }) =>
        asCaller(({ organizationId }) =>
          Effect.gen(function* () {
            const follow = waitSeconds > 0
            const batch = Stream.runHead(
              Stream.chunks(ledger.tail({ after, follow, filter: { ...filter, organizationId } }))
            )
            const givenUp = Effect.as(Effect.timeoutOption(drain.begun, waitSeconds * 1000), Option.none())
            const found = yield* follow ? Effect.raceFirst(batch, givenUp) : batch
            const data = Option.match(found, { onNone: () => [], onSome: Chunk.toArray }).slice(0, limit)
            return { data, cursor: Option.match(Arr.last(data), { onNone: () => after ?? null, onSome: cursorOf }) }
          })
        )
      )
      .handle("checkpoint", ({ path: { name } }) =>
        asCaller(({ organizationId }) =>
          Effect.map(readCheckpoint({ organizationId, name }), (cursor) => ({ name, cursor }))
        )
      )
      .handle("advance", ({ path: { name }, payload }) =>
        asCaller(({ organizationId }) =>
          Effect.flatMap(advanceCheckpoint({ organizationId, name }, payload), (cursor) =>
            cursor === payload.to
              ? Effect.succeed({ name, cursor })
              : Effect.fail(
                  problem(409, "CHECKPOINT_CONFLICT", `Checkpoint ${name} is not at from. Go on from cursor.`, {
                    cursor
                  })
                )
          )
        )
      )
  )
)
