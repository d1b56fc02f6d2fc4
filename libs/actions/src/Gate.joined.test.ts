import { agent, call, query, start } from "@countersign/testing"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { defineTool } from "./Tool.js"

const echo = defineTool({
  name: "echo",
  description: "",
  input: Schema.Struct({ id: Schema.String, text: Schema.String }),
  action: { name: "thing.echo", targetType: "thing", commandTargetField: "id" },
  handler: ({ text }) => Effect.succeed(text)
})

const ids = Array.from({ length: 12 }, (_, at) => `t${at}`)
const send = (id, text = id) => call(agent(), echo, { id, text }, { idempotencyKey: id })
const atOnce = (calls) => Effect.all(calls.map(Effect.merge), { concurrency: "unbounded" })
const counts = Effect.map(
  query(`select count(*)::integer as entries, count(distinct xmin::text)::integer as commits,
      (select count(*)::integer from countersign.payloads) as payloads,
      (select count(*)::integer from countersign.dispatches) as dispatches
    from countersign.entries where action_name = 'thing.echo' and stream is not null`),
  ([row]) => row
)

it("joins the writes of concurrent calls, and keeps each call's own result, large or small", async () => {
  const { run } = await start({ tools: [echo] })
  const texts = ids.with(7, "x".repeat(20_000))
  const calls = ids.map((id, at) => send(id, texts[at]))
  const first = await run(atOnce(calls))
  expect(first.map(({ value }) => value)).toEqual(texts)
  const { commits, ...rows } = await run(counts)
  expect(rows).toEqual({ entries: 24, payloads: 24, dispatches: 0 })
  expect(commits).toBeLessThan(24)
  expect(await run(atOnce(calls))).toEqual(first.map((result) => ({ ...result, replayed: true })))
})

it("refuses only the call that conflicts, and keeps nothing of it as a command", async () => {
  const { run } = await start({ tools: [echo] })
  await run(send("t5", "earlier"))
  const answers = await run(atOnce(ids.map((id) => send(id))))
  expect(answers.map(({ value, _tag }) => value ?? _tag)).toEqual(ids.with(5, "IdempotencyConflict"))
  expect(await run(counts)).toMatchObject({ entries: 24, payloads: 24, dispatches: 0 })
})
