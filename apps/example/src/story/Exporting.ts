import { readFile } from "node:fs/promises"
import { LedgerStore } from "countersign"
import { Console, Effect, Schedule } from "effect"
import { type Chapter, check } from "./Chapter.js"

const path = "exports/ledger.jsonl"

export const exporting: Chapter = {
  title: "The worker exports the trail",
  play: Effect.gen(function* () {
    const ledger = yield* LedgerStore
    const { data: latest } = yield* ledger.list({ order: "desc", limit: 7 })

    const exported = yield* Effect.tryPromise(() => readFile(path, "utf8")).pipe(
      Effect.filterOrFail((text) => latest.every(({ id }) => text.includes(`{"id":"${id}"`))),
      Effect.retry(Schedule.spaced("100 millis").pipe(Schedule.upTo("45 seconds"))),
      Effect.isSuccess
    )
    yield* check(exported, `The trail is in ${path}. Its latest entries:`)
    for (const { principalType, principalId, actionName, status } of latest.toReversed()) {
      yield* Console.log(`      ${`${principalType}:${principalId}`.padEnd(20)}${actionName.padEnd(34)}${status}`)
    }
  })
}
