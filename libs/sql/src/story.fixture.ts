import { readFileSync } from "node:fs"
import { join } from "node:path"
import { agent, anEntry, scratchFolder, start, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql"
import {
  ApprovalService,
  BackgroundWorker,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  jsonLinesFile,
  LedgerStore,
  ToolActionPolicyGate
} from "countersign"
import { Chunk, Effect, Schema, Stream } from "effect"
import { expect } from "vitest"

export const storyTable = "create table public.effects (name text)"

const cause = (name: string) =>
  Effect.flatMap(SqlClient.SqlClient, (sql) => Effect.as(sql`insert into effects values (${name})`, name))

const risky = (name: string, lifetime: "1 hour" | "1 millis") =>
  defineTool({
    name,
    description: "Needs approval.",
    input: Schema.Struct({ id: Schema.String }),
    action: {
      name,
      targetType: "invoice",
      commandTargetField: "id",
      approval: "required",
      policy: { lifetime },
      effect: "database"
    },
    handler: () => cause(name)
  })

const refund = risky("refund", "1 hour")
const lapse = risky("lapse", "1 millis")

const create = defineTool({
  name: "create",
  description: "Creates a person.",
  input: Schema.Struct({ name: Schema.String }),
  action: { name: "person.create", targetType: "person", createdTarget: {} },
  handler: ({ name }, { admitted }) =>
    executeAdmittedCreatedTargetCommand(
      { admitted },
      {
        create: () => Effect.map(cause(name), (value) => ({ value, targetId: "p1" })),
        replay: () => Effect.succeed(name)
      }
    )
})

/** Uses every part that touches the database, and checks the results. They must not depend on the way in. */
export const expectStoryToHold = async (databaseUrl: string, maxConnections?: number): Promise<void> => {
  const path = join(scratchFolder(), "trail.jsonl")
  const config = { tools: [refund, lapse, create], exporters: [{ name: "trail", sink: jsonLinesFile(path) }] }
  const { run, fail } = await start(config, { databaseUrl, maxConnections })
  const [gate, ledger, approvals, worker, sql] = await run(
    Effect.all([ToolActionPolicyGate, LedgerStore, ApprovalService, BackgroundWorker, SqlClient.SqlClient])
  )
  const atOnce = <A, E>(effect: Effect.Effect<A, E>) =>
    run(Effect.all(Effect.replicate(effect, 8), { concurrency: "unbounded" }))
  const firsts = (results: ReadonlyArray<{ replayed: boolean }>) => results.filter(({ replayed }) => !replayed)
  const hold = async (tool: typeof refund) => {
    const held = await fail(gate.call(agent(), tool, { id: "i1" }, { idempotencyKey: tool.name }))
    if (held._tag !== "ApprovalRequired") throw held
    return held.approvalId
  }

  expect(firsts(await atOnce(ledger.append(anEntry({ idempotencyKey: "k" }))))).toHaveLength(1)

  const lapsed = await hold(lapse)
  const approvalId = await hold(refund)
  const waiting = atOnce(approvals.wait(approvalId, { timeout: "1 minute" }))
  expect(await run(approvals.wait(approvalId, { timeout: 1 }))).toMatchObject({ status: "pending" })
  await run(approvals.approve(user(), { approvalId, confirmed: true }))
  expect(await waiting).toMatchObject(Array(8).fill({ status: "approved" }))
  expect(firsts(await atOnce(gate.call(agent(), refund, { id: "i1" }, { idempotencyKey: "refund" })))).toHaveLength(1)
  expect(firsts(await atOnce(gate.call(agent(), create, { name: "Ada" }, { idempotencyKey: "c" })))).toHaveLength(1)
  expect(await run(sql`select name from effects order by name`)).toEqual([{ name: "Ada" }, { name: "refund" }])

  const due = sql`select from countersign_jobs.jobs where run_at <= now()`
  expect(await run(due)).toHaveLength(3)
  const { exported } = await run(worker.runOnce)
  await expect.poll(() => run(due), { timeout: 30_000 }).toHaveLength(0)

  const entries = Chunk.toArray(await run(Stream.runCollect(ledger.tail())))
  expect(entries.at(-1)).toMatchObject({ approvalId: lapsed, status: "expired" })
  expect(entries).toEqual((await run(ledger.list({ order: "asc" }))).data)
  expect(exported).toEqual({ trail: entries.length })
  expect(
    readFileSync(path, "utf8")
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line))
  ).toEqual(entries)
}
