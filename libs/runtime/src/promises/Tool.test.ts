import { EventEmitter, once } from "node:events"
import { agent, testDatabase, user } from "@countersign/testing"
import { sql } from "drizzle-orm"
import { drizzle } from "drizzle-orm/node-postgres"
import { integer, pgTable, text } from "drizzle-orm/pg-core"
import { Effect, Schema } from "effect"
import type pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { z } from "zod"
import { defineTool as defineEffectTool } from "../index.js"
import {
  type ApprovalRequired,
  defineTool,
  openLedger,
  executeAdmittedCreatedTargetCommand,
  InvalidConfig,
  type Ledger,
  type ToolContext
} from "../promises.js"
import { entry, opened, recorded } from "./ledger.fixture.js"

const action = { name: "thing.change", targetType: "thing", commandTargetField: "id" } as const
const things = pgTable("things", { id: text(), size: integer() })

/** A ledger with one database tool, whose handler each call supplies. */
const inDatabase = async (deadline: `${number} millis` = "60000 millis") => {
  let code: (context: ToolContext<"database">) => Promise<unknown>
  const tool = defineTool({
    name: "change",
    description: "",
    input: z.object({ id: z.string() }),
    action: { ...action, effect: "database", deadline },
    handler: (_, context) => code(context)
  })
  const ledger = await opened({ config: { tools: [tool] } })
  const call = async (given: typeof code) => ((code = given), (await ledger.call(agent(), tool, { id: "x" })).value)
  return { ledger, call }
}

it("fingerprints and handles the schema's output, beside an Effect tool", async () => {
  const tool = defineTool({
    name: "change",
    description: "",
    input: z.object({
      id: z.string().trim(),
      price: z.object({ euros: z.number().transform((euros) => euros * 100) }),
      at: z.coerce.date().optional()
    }),
    action: { ...action, approval: "required" },
    handler: async ({ price }) => price.euros
  })
  const other = defineEffectTool({
    name: "other",
    description: "",
    input: Schema.Struct({ id: Schema.String }),
    action: { ...action, name: "other" },
    handler: () => Effect.succeed("effect")
  })
  const ledger = await opened({ config: { tools: [tool, other] } })
  const call = (input: unknown) => ledger.call(agent(), "change", input, { idempotencyKey: "k" })
  const input = { id: "x", price: { euros: 2 } }

  await expect(call({ id: "x", price: {} })).rejects.toMatchObject({ code: "INVALID_INPUT", field: "price.euros" })
  await expect(call({ ...input, at: "2020-01-01" })).rejects.toThrow("input.at is an instance of Date")
  const { approvalId } = (await call({ ...input, id: " x " }).catch((error: unknown) => error)) as ApprovalRequired
  expect((await ledger.approvals.review(user(), { approvalId })).command.contents).toEqual({
    id: "x",
    price: { euros: 200 }
  })
  await ledger.approvals.approve(user(), { approvalId, confirmed: true })
  expect(await call(input)).toMatchObject({ value: 200, replayed: false })
  expect(await call(input)).toMatchObject({ value: 200, replayed: true })
  expect((await ledger.call(agent(), other, { id: "x" })).value).toBe("effect")
})

it("lends a client whose writes and appends share the gate's transaction", async () => {
  const { ledger, call } = await inDatabase()
  let kept!: pg.PoolClient
  await call(async ({ client }) => {
    kept = client
    await client.query("create table things (id text, size integer)")
    await drizzle(client).insert(things).values({ id: "kept", size: 1 })
    await Promise.all([ledger.append(entry("kept"), { client }), client.query("select 1")])
  })
  const failure = new Error("undo")
  const undone = call(async ({ client }) => {
    await client.query("insert into things values ($1)", ["undone"])
    await ledger.appendMany(Array(1500).fill(entry("undone")), { client })
    throw failure
  })
  await expect(undone).rejects.toMatchObject({ code: "TOOL_FAILED", error: failure })

  expect(await call(({ client }) => drizzle(client).select().from(things))).toEqual([{ id: "kept", size: 1 }])
  expect(await recorded(ledger)).toEqual(["kept"])
  await expect(kept.query("select 1")).rejects.toThrow("outlived")
  await expect(ledger.append(entry(), { client: kept })).rejects.toMatchObject({ reason: "Transaction" })
})

it("refuses a change that would commit apart from the handler's transaction, and only from that handler", async () => {
  const { ledger, call } = await inDatabase()
  const steps = new EventEmitter()
  const beside = once(steps, "started").then(() => ledger.append(entry("beside")))
  let later!: Promise<unknown>
  await call(async ({ client }) => {
    steps.emit("started")
    await client.query("select 1")
    await expect(ledger.append(entry())).rejects.toMatchObject({ code: "INVALID_INPUT", field: "client" })
    const refused = { code: "ACTION_POLICY_REQUIRED", reason: "InsideTransaction" }
    await expect(ledger.call(agent(), "change", { id: "y" })).rejects.toMatchObject(refused)
    const grant = { to: { type: "agent", id: "a1" }, scopes: [] } as const
    await expect(ledger.delegations.grant(user(), grant)).rejects.toMatchObject(refused)
    later = once(steps, "returned").then(() => ledger.append(entry("later")))
  })
  await beside
  steps.emit("returned")
  await later
  expect(await recorded(ledger)).toEqual(["beside", "later"])
})

it.each([Schema.Struct({ id: Schema.String }), { type: "object" }, undefined])(
  "refuses an input that is not a Standard Schema (%#)",
  (input) => {
    const define = () => defineTool({ name: "change", description: "", input, action, handler: () => null } as never)
    expect(define).toThrow(InvalidConfig)
    expect(define).toThrow("Tool change: input is not a Standard Schema.")
  }
)

it("refuses transaction control on the client, but not savepoints or text that only mentions it", async () => {
  const { call } = await inDatabase()
  await call(async ({ client }) => {
    for (const text of ["BEGIN", " /* c */ commit", "select 1; rollback", "-- c\nend", "select '--'; commit"]) {
      await expect(client.query(text)).rejects.toThrow("refuses BEGIN, COMMIT and ROLLBACK")
    }
    await expect(drizzle(client).transaction((tx) => tx.execute(sql`select 1`))).rejects.toThrow()
    await client.query("select '; commit'; do $$ begin perform 1; end $$; savepoint s")
    await expect(client.query("select 1 / 0")).rejects.toMatchObject({ code: "22012" })
    await client.query("rollback to savepoint s")
  })
})

it("aborts the signal at the deadline, and rolls back", async () => {
  const { ledger, call } = await inDatabase("300 millis")
  let late!: Promise<unknown>
  const overdue = call(({ client, signal }) => {
    const aborted = new Promise((resolve) => signal.addEventListener("abort", resolve))
    late = Promise.allSettled([ledger.append(entry(), { client }), aborted])
    return new Promise(() => {})
  })
  await expect(overdue).rejects.toMatchObject({ code: "TOOL_FAILED", detail: expect.stringContaining("deadline") })
  await late
  expect(await recorded(ledger)).toEqual([])
})

it("creates a target once, and needs a real admission", async () => {
  const callbacks = {
    create: async (client: pg.PoolClient, claim: { entryId: string }) => {
      await ledger.append({ ...entry("made"), causationActionId: claim.entryId }, { client })
      return { value: "made", targetId: "made" }
    },
    replay: async (_: pg.PoolClient, { reference }: { reference: { id: string } }) => reference.id
  }
  const tool = defineTool({
    name: "create",
    description: "",
    input: z.object({}),
    action: { name: "thing.create", targetType: "thing", createdTarget: {} },
    handler: (_, { admitted }) => executeAdmittedCreatedTargetCommand({ admitted }, callbacks)
  })
  const ledger: Ledger = await opened({ config: { tools: [tool] } })

  const results = await Promise.all([1, 2, 3].map(() => ledger.call(agent(), tool, {}, { idempotencyKey: "k" })))
  expect(results.map(({ value }) => value)).toEqual(["made", "made", "made"])
  expect(results.filter(({ replayed }) => !replayed)).toHaveLength(1)
  expect(await recorded(ledger)).toEqual(["made"])
  await expect(executeAdmittedCreatedTargetCommand({ admitted: {} as never }, callbacks)).rejects.toMatchObject({
    reason: "NotAdmitted"
  })
})

it("records an outside effect that succeeds after its deadline, so that it cannot be resolved away", async () => {
  let finish!: (value: string) => void
  const slow = defineTool({
    name: "slow",
    description: "",
    input: z.object({ id: z.string() }),
    action: { name: "thing.slow", targetType: "thing", commandTargetField: "id", deadline: "50 millis" },
    handler: () => new Promise<string>((resolve) => (finish = resolve))
  })
  const { options } = await testDatabase()
  const ledger = await openLedger({ ...options, config: { tools: [slow] } })
  onTestFinished(ledger.close)
  const send = (idempotencyKey: string) => ledger.call({ userId: "u1" }, slow, { id: "1" }, { idempotencyKey })
  await expect(send("k")).rejects.toHaveProperty("code", "OUTCOME_UNKNOWN")
  finish("done")
  expect(await vi.waitFor(() => send("k"), { timeout: 30_000 })).toMatchObject({ value: "done", replayed: true })
  // Closing does not wait for this one.
  await expect(send("never")).rejects.toHaveProperty("code", "OUTCOME_UNKNOWN")
})
