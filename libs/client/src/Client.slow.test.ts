// The same client over HTTP and in process, against a real ledger.
import { setTimeout } from "node:timers/promises"
import { RawJson } from "@countersign/model"
import { testDatabase, user } from "@countersign/testing"
import { startServer } from "@countersign/testing/server"
import { ApprovalService } from "countersign"
import { CountersignError, createClient } from "countersign/client"
import { openLedger } from "countersign/promises"
import { Effect } from "effect"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { offerText } from "./CountersignError.js"

const rules = {
  actions: [
    { name: "pay" },
    { name: "held" },
    { name: "long", deadline: "1s", maxDeadline: "1h" },
    { name: "short", deadline: "100ms" }
  ],
  rules: [{ name: "free", action: ["pay", "long", "short"], then: "allow" }]
} as const

const overHttp = async (options = {}) => {
  const { url, run, tokenFor } = await startServer({ rules })
  const connection = { url, token: (await tokenFor("agent:bot")).secret }
  const decide = (verb, approvalId, more?) =>
    run(Effect.flatMap(ApprovalService, (it) => it[verb](user(), { approvalId, confirmed: true, ...more })))
  return { client: createClient({ ...connection, ...options }), decide }
}

const inProcess = async (options = {}) => {
  const ledger = await openLedger({ ...(await testDatabase()).options, config: { rules } })
  onTestFinished(ledger.close)
  return {
    client: ledger.client({ callerType: "agent", agentId: "bot" }, options),
    decide: (verb, approvalId, more?) => ledger.approvals[verb](user(), { approvalId, confirmed: true, ...more })
  }
}

const key = { key: "clé 1" }
const thrower = (error) => () => Promise.reject(error)

describe.each([
  ["over HTTP", overHttp],
  ["in process", inProcess]
])("%s", (_, connect) => {
  it("runs once for a key, also for twins", async () => {
    const { client } = await connect()
    const fn = vi.fn(async () => ({ id: "re_1" }))
    const values = await Promise.all([1, 2, 3].map(() => client.run("pay", { cents: 1 }, fn, key)))
    expect(values).toEqual(Array(3).fill({ id: "re_1" }))
    expect(fn).toHaveBeenCalledOnce()
    expect(await client.command(key)).toMatchObject({ state: "succeeded", value: { id: "re_1" } })
    expect(await client.dryRun("pay", { cents: 2 }, key)).toMatchObject({ error: expect.any(CountersignError) })
  })

  it("refuses an option that it would otherwise ignore", async () => {
    const { client } = await connect()
    const effect = vi.fn()
    for (const options of [{ idempotencyKey: "k" }, { wait: "5s" }]) {
      const refusal = { code: "INVALID_INPUT", field: Object.keys(options)[0] }
      await expect(client.run("pay", {}, effect, options)).rejects.toMatchObject(refusal)
    }
    expect(effect).not.toHaveBeenCalled()
  })

  it("takes a thrown error for unknown, unless the caller knows better", async () => {
    const { client } = await connect()
    const error = new Error("Card closed")
    const again = async (key: string, outcomeOf) => {
      await expect(client.run("pay", {}, thrower(error), { key, outcomeOf })).rejects.toBe(error)
      return client.run("pay", {}, () => "ran", { key }).catch(({ code, toolError }) => toolError ?? code)
    }
    expect(await again("a", undefined)).toBe("OUTCOME_UNKNOWN")
    expect(await again("b", () => "succeeded")).toBe("OUTCOME_UNKNOWN")
    expect(await again("c", () => JSON.parse(""))).toBe("OUTCOME_UNKNOWN")
    expect(await again("d", () => "failed")).toBe("Card closed")
    expect(await again("e", () => "no_effect")).toBe("ran")
  })

  it("waits for a decision, and runs only after an approval", async () => {
    const { client, decide } = await connect()
    const fn = vi.fn(() => "ran")
    const run = (n: number, options) => client.run("held", { n }, fn, options).catch((error) => error)
    const after = (n: number, act) => run(n, { wait: true, onHeld: ({ approvalId }) => void act(approvalId) })
    const stop = new AbortController()
    expect(await run(1, {})).toMatchObject({ code: "APPROVAL_REQUIRED", approvalId: expect.any(String) })
    expect(await run(1, { wait: 10 })).toMatchObject({ code: "APPROVAL_REQUIRED" })
    expect(
      await run(1, { wait: true, signal: stop.signal, onHeld: () => setTimeout(50).then(() => stop.abort("stop")) })
    ).toBe("stop")
    expect(await after(2, (id) => decide("deny", id, { comment: "No." }))).toMatchObject({
      code: "APPROVAL_DENIED",
      comment: "No."
    })
    expect(await after(3, client.withdraw)).toMatchObject({ reason: "ApprovalCancelled" })
    expect(fn).not.toHaveBeenCalled()
    expect(await after(1, (id) => decide("approve", id))).toBe("ran")
    const { approvalId } = await client.ask("held", { n: 4 })
    expect(await client.approval(approvalId)).toMatchObject({ status: "pending" })
  })

  it("is told of an offer to the last digit, and runs it under the same key", async () => {
    const { client, decide } = await connect()
    const input = RawJson.from('{"n":9007199254740993}')
    const onHeld = ({ approvalId }) => void decide("offer", approvalId, { input })
    const denied = await client.run("held", { n: 1 }, () => "ran", { ...key, wait: true, onHeld }).catch((it) => it)
    expect(offerText(denied)).toContain(String(input))
    expect(await client.run("held", denied.offer.input, () => "offered", key)).toBe("offered")
  })

  it("keeps its claim through long work, and signals a deadline that cannot move", async () => {
    const { client } = await connect()
    const during = await client.run("long", {}, async ({ commandId, signal }) => {
      await setTimeout(1100)
      return [signal.aborted, (await client.command({ id: commandId })).state]
    })
    expect(during).toEqual([false, "claimed"])
    const stopped = ({ signal }) => setTimeout(60_000, null, { signal }).catch(() => signal.reason.code)
    expect(await client.run("short", {}, stopped)).toBe("OUTCOME_UNKNOWN")
  })

  it("records a success whose value cannot be sent, and sends no input that JSON would change", async () => {
    const { client } = await connect()
    for (const [at, value] of [new Map([[1, 2]]), 1n, "x".repeat(9e6), Array(2e5).fill(0)].entries()) {
      expect((await client.run("pay", {}, () => value, { key: `k${at}` })) === value).toBe(true)
      expect(await client.command({ key: `k${at}` })).toMatchObject({ state: "succeeded" })
    }
    const fn = vi.fn()
    await expect(client.run("pay", {}, fn, { key: "k0" })).rejects.toMatchObject({ reason: "ResultNotKept" })
    await expect(client.run("pay", { ids: new Set([1]) }, fn)).rejects.toThrow("JSON cannot hold the member ids")
    const input = { cents: 1 }
    const running = client.run("pay", input, fn, key)
    input.cents = 1000
    await expect(running).rejects.toMatchObject({ field: "input" })
    expect(await client.command(key)).toMatchObject({ state: "no_effect" })
    expect(fn).not.toHaveBeenCalled()
  })
})

/** Each request meets the next fault, and once those are used up, the server. */
const faulty = (...faults) => {
  const sent = []
  const through = (url, init) => {
    sent.push({ step: url.split("/").at(-1), at: performance.now() })
    return (faults.shift() ?? fetch)(url, init)
  }
  return Object.assign(through, { sent })
}
const lostRequest = thrower(new TypeError("fetch failed"))
const lostAnswer = (url, init) => fetch(url, init).then(lostRequest)
const page =
  (status: number, headers = {}) =>
  async () =>
    new Response("<html>", { status, headers })

it.each([key, {}])("repeats lost requests and lost answers, with one claim (%j)", async (options) => {
  const through = faulty(lostRequest, lostAnswer, page(502), fetch, lostAnswer, lostRequest)
  const { client } = await overHttp({ fetch: through })
  const fn = vi.fn(({ commandId }) => commandId)
  const id = await client.run("pay", {}, fn, options)
  expect(through.sent.map(({ step }) => step)).toEqual([...Array(4).fill("commands"), ...Array(3).fill("outcome")])
  expect(fn).toHaveBeenCalledOnce()
  expect(await client.command({ id })).toMatchObject({ state: "succeeded" })
})

it("comes back no sooner than Retry-After says, and gives up at once if that is too late", async () => {
  const through = faulty(page(429, { "retry-after": "1" }), page(503, { "retry-after": "3600" }))
  const { client } = await overHttp({ fetch: through })
  await expect(client.run("pay", {}, vi.fn())).rejects.toMatchObject({ code: "UNAVAILABLE", retryAfterSeconds: 3600 })
  expect(through.sent[1].at - through.sent[0].at).toBeGreaterThanOrEqual(1000)
})

it.each([
  ["no server", lostRequest],
  ["a sign-in page", page(200)],
  ["a redirect", page(302, { location: "/login" })],
  ["another service", async () => Response.json({ ok: true })]
])("runs nothing when it meets %s", async (_, answer) => {
  const fn = vi.fn()
  const client = createClient({ token: "t", fetch: answer, retryFor: 50 })
  await expect(client.run("pay", {}, fn)).rejects.toBeInstanceOf(CountersignError)
  expect(fn).not.toHaveBeenCalled()
})

it("gives back a claim that arrives after its signal", async () => {
  const stop = new AbortController()
  const { client } = await overHttp({ fetch: faulty((url, init) => (stop.abort("stop"), fetch(url, init))) })
  const fn = vi.fn()
  await expect(client.run("pay", {}, fn, { ...key, signal: stop.signal })).rejects.toBe("stop")
  expect(fn).not.toHaveBeenCalled()
  expect(await client.command(key)).toMatchObject({ state: "no_effect" })
})

it("hands over the value of an effect whose report never gets through, and says so", async () => {
  const onUnreported = vi.fn()
  const { client } = await overHttp({
    fetch: faulty(fetch, ...Array(9).fill(lostRequest)),
    reportFor: 150,
    onUnreported
  })
  const id = await client.run("pay", {}, ({ commandId }) => commandId)
  expect(onUnreported.mock.calls).toMatchObject([[{ code: "UNAVAILABLE" }, id]])
})

it("refuses a token or a URL that cannot work, and quotes neither", () => {
  expect(() => createClient({ token: "a\nsecret" })).toThrow(/^token is missing or malformed. Set COUNTERSIGN_TOKEN.$/)
  expect(() => createClient({ token: "t", url: "https://me:secret@example.com" })).toThrow(/^url must be such as/)
})
