import { makeReport } from "@countersign/reports"
import { makeEvidence } from "@countersign/sealing"
import {
  agent,
  anEntry,
  call,
  cluster,
  createRefunds,
  entries,
  hold,
  refundTool,
  serverDatabase,
  sqlOn,
  start,
  user
} from "@countersign/testing"
import { ApprovalService, BackgroundWorker, LedgerStore, SearchService } from "countersign"
import { Effect, Logger, Stream } from "effect"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { Database } from "./Database.js"

const auditor = user("auditor", { scopes: ["action-ledger:read"] })
const tools = [refundTool(), refundTool({ approval: "required" }, { name: "held" })]
const refund = (amount) => call(agent(), "refund", { invoice: `invoice${amount}`, amount })
const work = Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce)
const fromReplica = Effect.flatMap(Database, ({ reader }) =>
  Effect.flatMap(reader, ({ one }) =>
    Effect.map(one("select pg_is_in_recovery() as standby"), ({ standby }) => standby)
  )
)

/** Each counts the refunds that it finds. */
const reads = {
  list: Effect.map(entries({ actionName: "invoice.refund", status: "succeeded" }), (found) => found.length),
  search: Effect.flatMap(SearchService, ({ search }) =>
    Effect.map(search({ text: "refund", actionName: "invoice.refund", status: "succeeded" }), ({ data }) => data.length)
  ),
  report: Effect.flatMap(makeReport(auditor, { actionName: "invoice.refund" }), ({ pieces }) =>
    Stream.runFold(pieces, 0, (count, { rows }) => count + rows.length)
  ),
  evidence: Effect.flatMap(makeEvidence(auditor, { actionName: "invoice.refund", status: "succeeded" }), (text) =>
    Effect.map(Stream.mkString(text), (all) => all.match(/"succeeded\\?"/g)?.length)
  )
}
const each = (count) => ({ list: count, search: count, report: count, evidence: count })

it("serves lists, search and reports from a standby, and whole from the primary when it lags or is down", async () => {
  const { primary, standby, stopReplication } = await cluster()
  const { run } = await start({ tools }, { databaseUrl: primary.url, replicaUrl: standby.url })
  const query = vi.spyOn(pg.Client.prototype, "query")
  onTestFinished(() => query.mockRestore())
  const onStandby = async (effect) => {
    query.mockClear()
    await run(effect)
    const sent = query.mock.calls.filter((_, at) => String(query.mock.contexts[at].port) === new URL(standby.url).port)
    return sent.some(([{ text }]) => /countersign\./.test(text))
  }
  // A commit takes along what the primary has not flushed yet.
  const soon = (effect) =>
    expect
      .poll(() => sqlOn(primary.url, "select pg_logical_emit_message(true, '', '')").then(() => onStandby(effect)), {
        timeout: 20_000
      })
      .toBe(true)

  await run(Effect.all([createRefunds, refund(1), work]))
  for (const read of Object.values(reads)) await soon(read)
  expect(await run(Effect.all(reads))).toEqual(each(1))

  const [database, ledger, approvals] = await run(Effect.all([Database, LedgerStore, ApprovalService]))
  const deciding = [
    refund(2),
    hold(agent(), "held", { invoice: "i", amount: 1 }),
    approvals.list(),
    Stream.runDrain(ledger.tail()),
    work
  ]
  expect(await onStandby(Effect.all(deciding))).toBe(false)
  const own = Effect.zipRight(ledger.append(anEntry()), entries({ targetType: "booking" }))
  expect(await run(database.transaction(own))).toHaveLength(1)

  await stopReplication()
  await run(Effect.all([refund(3), work]))
  expect(await run(Effect.all(reads))).toEqual(each(3))

  standby.stop()
  expect(await run(Effect.all(reads))).toEqual(each(3))
})

it("uses no server that is not a standby of this database, on this timeline, with this role", async () => {
  const { primary, standby, stopReplication } = await cluster()
  await sqlOn(primary.url, "create role other login")
  const warningsFor = async (databaseUrl, replicaUrl) => {
    const warnings = []
    const logger = Logger.replace(
      Logger.defaultLogger,
      Logger.make(({ message }) => warnings.push(String(message)))
    )
    const layer = Database.layer({ databaseUrl, replicaUrl })
    expect(await Effect.runPromise(Effect.provide(fromReplica, [layer, logger]))).toBe(false)
    return warnings
  }
  const refused = [expect.stringContaining("must be a streaming standby")]
  await vi.waitFor(() => sqlOn(standby.url.replace("postgres@", "other@"), "select"), { timeout: 20_000 })
  expect(await warningsFor(primary.url, primary.url)).toEqual(refused)
  expect(await warningsFor(await serverDatabase({ migrated: false }), standby.url)).toEqual(refused)
  expect(await warningsFor(primary.url, standby.url.replace(/postgres$/, "template1"))).toEqual(refused)
  expect(await warningsFor(primary.url, standby.url.replace("postgres@", "other@"))).toEqual(refused)

  // The standby that is left behind has replayed further than the new primary has written.
  const left = await primary.standby()
  onTestFinished(left.stop)
  await stopReplication()
  standby.promote()
  await sqlOn(primary.url, "create table lost as select generate_series(1, 100000)")
  await vi.waitFor(() => sqlOn(left.url, "select from lost limit 1"), { timeout: 20_000 })
  expect(await warningsFor(standby.url, left.url)).toEqual(refused)
})
