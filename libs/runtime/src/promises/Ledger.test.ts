import { AsyncLocalStorage } from "node:async_hooks"
import { types } from "node:util"
import { agent, user } from "@countersign/testing"
import { type Context, context, ROOT_CONTEXT, trace } from "@opentelemetry/api"
import { expect, it, onTestFinished } from "vitest"
import { z } from "zod"
import { defineTool, IdempotencyConflict, migrate, openLedger } from "../promises.js"
import { entry, opened } from "./ledger.fixture.js"

it("appends, replays and reads, and rejects with the error itself", async () => {
  const ledger = await opened()
  const first = await ledger.append({ ...entry(), idempotencyKey: "k" })
  expect(await ledger.append({ ...entry(), idempotencyKey: "k" })).toEqual({ entry: first.entry, replayed: true })
  expect(await ledger.get(first.entry.id)).toEqual(first.entry)
  expect((await ledger.timeline({ targetType: "thing", targetId: "t1" })).data).toEqual([first.entry])

  const error = await ledger.append({ ...entry("t2"), idempotencyKey: "k" }).catch((error: unknown) => error)
  expect(error).toBeInstanceOf(IdempotencyConflict)
  expect(types.isProxy(error)).toBe(false)
  await expect(ledger.append(null as never)).rejects.toMatchObject({ code: "INVALID_INPUT" })
  await expect(ledger.approvals.get("none")).rejects.toMatchObject({ code: "NOT_FOUND" })
})

it("rejects with a typed error when it cannot start", async () => {
  await expect(openLedger({ databaseUrl: "nonsense" })).rejects.toMatchObject({ code: "UNAVAILABLE" })
  await expect(migrate({ databaseUrl: "nonsense" })).rejects.toMatchObject({ code: "UNAVAILABLE" })
})

it("tails, follows until the signal, and resumes a checkpoint after a failed delivery", async () => {
  const ledger = await opened()
  await ledger.appendMany([entry("a"), entry("b")])
  const seen: Array<string> = []
  const stop = new AbortController()
  for await (const { targetId } of ledger.tail({ follow: true, signal: stop.signal })) {
    seen.push(targetId)
    if (targetId === "b") await ledger.append(entry("c"))
    if (targetId === "c") setImmediate(() => stop.abort())
  }
  for await (const { targetId } of ledger.tail()) seen.push(targetId)
  expect(seen.join("")).toBe("abcabc")

  const failure = new Error("sink is down")
  await expect(ledger.checkpoints.consume({ name: "n" }, () => Promise.reject(failure))).rejects.toBe(failure)
  expect(await ledger.checkpoints.consume({ name: "n" }, async () => {})).toBe(3)
  expect(await ledger.checkpoints.list()).toMatchObject([{ name: "n" }])
  expect(await ledger.worker.runOnce()).toEqual({ exported: {} })
})

it("on close stops readers and the worker, finishes calls in flight, and refuses later ones", async () => {
  let started!: () => void, proceed!: () => void
  const running = new Promise<void>((resolve) => (started = resolve))
  const slow = defineTool({
    name: "slow",
    description: "",
    input: z.object({ id: z.string() }),
    action: { name: "slow", targetType: "thing", commandTargetField: "id" },
    handler: async (): Promise<string> => {
      await new Promise<void>((resolve) => ((proceed = resolve), started()))
      return (await ledger.append(entry())).entry.targetId
    }
  })
  const ledger = await opened({ config: { tools: [slow] } })
  const worker = ledger.worker.run()
  const reader = ledger
    .tail({ follow: true, filter: { actionName: "none" } })
    [Symbol.asyncIterator]()
    .next()
  const call = ledger.call(agent(), slow, { id: "x" })
  await running

  const closing = ledger.close()
  await expect(ledger.list()).rejects.toThrow("This ledger is closed")
  proceed()
  await Promise.all([closing, ledger.close(), worker])
  expect((await call).value).toBe("t1")
  expect((await reader).done).toBe(true)
  await expect(ledger.tail()[Symbol.asyncIterator]().next()).rejects.toThrow("This ledger is closed")
})

it("takes an absent traceId from the caller's span, also inside concurrent handlers", async () => {
  const storage = new AsyncLocalStorage<Context>()
  context.setGlobalContextManager({
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active, code, self, ...args) => storage.run(active, () => code.call(self, ...args)),
    bind: (_, target) => target,
    enable() {
      return this
    },
    disable() {
      return this
    }
  })
  onTestFinished(() => context.disable())
  const inTrace = <A>(traceId: string, code: () => A): A =>
    context.with(trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: "1".repeat(16), traceFlags: 1 }), code)
  const note = defineTool({
    name: "note",
    description: "",
    input: z.object({ id: z.string() }),
    action: { name: "note", targetType: "thing", commandTargetField: "id" },
    handler: async ({ id }): Promise<void> => void (await ledger.append(entry(id)))
  })
  const ledger = await opened({ config: { tools: [note] } })
  const traces = ["a", "b", "c", "d"].map((digit) => digit.repeat(32))

  await Promise.all(traces.map((id) => inTrace(id, () => ledger.call(agent(), note, { id }))))
  for (const id of traces) {
    const { data } = await ledger.timeline({ targetType: "thing", targetId: id })
    expect(data.map(({ traceId }) => traceId)).toEqual([id, id, id])
  }
  const many = await inTrace(traces[0]!, () => ledger.appendMany([entry(), { ...entry(), traceId: "own" }]))
  expect(many.map(({ entry }) => entry.traceId)).toEqual([traces[0], "own"])
  const as = await inTrace(traces[1]!, () =>
    ledger.appendAs(user(), { actionName: "a", targetType: "t", targetId: "1" })
  )
  expect(as.entry.traceId).toBe(traces[1])
})
