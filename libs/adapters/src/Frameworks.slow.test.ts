// One suite for every adapter, with the real framework and a real ledger.
import { setTimeout } from "node:timers/promises"
import { describeOnServer } from "@countersign/testing"
import { describe, expect, it, vi } from "vitest"
import { frameworks, type Turn } from "./frameworks.fixture.js"
import { gate, huge, inProcess, large, overHttp, small } from "./ledgers.fixture.js"

const call = (input, id = "call_0") => ({ id, input })
const paid = ({ cents }) => JSON.stringify({ refunded: cents })
const saying = (pattern: RegExp) => [expect.stringMatching(pattern)]
const unknown = /whether it took effect is not known\. Do not call it again/
const invitation = /try again|fix your|repeat this/i

// An adapter cannot tell its client's transport, so one framework for each is enough in process.
const oneForEachAdapter = ["AI SDK 7, streamText", "OpenAI Agents", "LangGraph, createAgent"]

const cases = [
  ...Object.entries(frameworks).map(([name, turn]) => [`${name}, over HTTP`, turn, overHttp]),
  ...oneForEachAdapter.map((name) => [`${name}, in process`, frameworks[name], inProcess])
]

describeOnServer("gateTools", () =>
  describe.each(cases)("%s", (name, turn, connect) => {
    const setUp = async (more = {}) => {
      const ledger = await gate(connect)
      const body = vi.fn(async ({ cents }) => ({ refunded: cents }))
      const common = { options: { ...ledger.options, ...more }, runId: "run-1", body, steps: [] }
      return {
        ...ledger,
        body,
        start: (steps, rest: Partial<Turn> = {}) => turn({ ...common, steps, ...rest }),
        resume: ({ saved }, rest: Partial<Turn> = {}) =>
          turn({ ...common, saved: saved ?? expect.fail("Not paused"), ...rest })
      }
    }

    it("runs an allowed call, and records it under the run's id", async () => {
      const { start, list, held } = await setUp()
      expect(await start([[call(small, "x".repeat(600))]])).toEqual({ told: [paid(small)] })
      const { data } = await list({ correlationId: "run-1", order: "asc" })
      expect(data.map(({ actionName, status }) => `${actionName} ${status}`)).toEqual([
        "refund requested",
        "refund succeeded"
      ])
      expect(held).toEqual([])
    })

    it.each([false, true])("runs a held call once, however often it is resumed (approves: %s)", async (approves) => {
      const { start, resume, decide, body, held } = await setUp()
      const paused = await start([[call(large)]])
      expect(held).toEqual([
        { approvalId: expect.any(String), action: "refund", tool: "refund", toolCallId: "call_0", runId: "run-1" }
      ])
      expect(body).not.toHaveBeenCalled()
      await decide("approve", held[0].approvalId)
      expect(await resume(paused, { approves })).toEqual({ told: [paid(large)] })
      expect(await resume(paused, { approves })).toEqual({ told: [paid(large)] })
      expect([body.mock.calls.length, held.length]).toEqual([1, 1])
    })

    it("runs a call once when two workers resume it together", async () => {
      const { start, resume, decide, body, held } = await setUp()
      const paused = await start([[call(large)]])
      await decide("approve", held[0].approvalId)
      const told = (await Promise.all([resume(paused), resume(paused)])).flatMap((ended) => ended.told)
      expect(told).toEqual(Array(2).fill(expect.stringMatching(/refunded|already started/)))
      expect(body).toHaveBeenCalledOnce()
    })

    it("tells the model why a person or a rule denied a call", async () => {
      const { start, resume, decide, body, held } = await setUp()
      const paused = await start([[call(large)]])
      await decide("deny", held[0].approvalId, "Ask for a receipt.")
      expect(await resume(paused, { approves: true })).toEqual({ told: saying(/was denied.*Ask for a receipt\./) })
      expect(await start([[call(huge)]], { runId: "run-2" })).toEqual({ told: saying(/was denied.*Too much\./) })
      expect(body).not.toHaveBeenCalled()
    })

    it("stays paused when it is resumed before the decision", async () => {
      const { start, resume, decide, body, held } = await setUp()
      const paused = await resume(await resume(await start([[call(large)]])))
      expect(held).toEqual(Array(3).fill(held[0]))
      expect(body).not.toHaveBeenCalled()
      await decide("approve", held[0].approvalId)
      expect(await resume(paused)).toEqual({ told: [paid(large)] })
    })

    it("runs nothing on the framework's approval alone", async () => {
      const { start, resume, body } = await setUp()
      const ended = await resume(await start([[call(large)]]), { approves: true })
      if (name.startsWith("OpenAI")) expect(ended).toEqual({ told: saying(/has not run: it waits for a person/) })
      else await resume(ended, { approves: true })
      expect(body).not.toHaveBeenCalled()
    })

    it("asks anew once a request is withdrawn, or its approval has expired", async () => {
      const { start, resume, decide, client, body, held } = await setUp({ actions: { refund: "brief" } })
      const first = await start([[call(large)]])
      await client.withdraw(held[0].approvalId).catch(() => {})
      const second = await resume(first)
      await decide("approve", held[1].approvalId).catch(() => {})
      await setTimeout(Date.parse((await client.approval(held[1].approvalId)).expiresAt) - Date.now() + 20)
      expect(await resume(second)).toHaveProperty("saved")
      expect(new Set(held.map(({ approvalId }) => approvalId)).size).toBe(3)
      expect(held[0].action).toBe("brief")
      expect(body).not.toHaveBeenCalled()
    })

    it("runs each of several parallel calls once, or not at all", async () => {
      const { start, resume, decide, body, held, states } = await setUp()
      body.mockImplementation(async ({ cents }) => (await setTimeout(150), { refunded: cents }))
      const other = { ...large, paymentId: "p2" }
      const paused = await start([[call(large, "a"), call(small, "b"), call(other, "c"), call(huge, "d")]])
      expect(await states()).toEqual(["succeeded"])
      const requestOf = (id) => held.find(({ toolCallId }) => toolCallId === id).approvalId
      await decide("approve", requestOf("a"))
      const waiting = await resume(paused, { approves: "a" })
      await decide("deny", requestOf("c"), "No.")
      const { told, saved } = await resume(waiting, { approves: "c" })
      expect([saved, told.length]).toEqual([undefined, 4])
      expect(told).toEqual(expect.arrayContaining([paid(large), paid(small), ...saying(/No\./), ...saying(/Too much/)]))
      expect(body.mock.calls.map(([input]) => input)).toEqual([small, large])
    })

    it("takes a call for a new one though its id is not", async () => {
      const { start, resume, decide, body, held } = await setUp()
      await start([[call(small)]], { runId: "run-0" })
      // These two never pass on an id that has been used in the run.
      const refusesReuse = /OpenAI|ToolNode/.test(name)
      if (refusesReuse) await start([[call(small)]])
      else {
        const paused = await start([[call(small)], [call(large)]])
        await decide("approve", held[0].approvalId)
        const steps = [[call(small)]]
        const ends = [await resume(paused, { steps }), await resume(paused, { steps })]
        expect(ends).toEqual(Array(2).fill({ told: [small, large, small].map(paid) }))
      }
      expect(body).toHaveBeenCalledTimes(refusesReuse ? 2 : 4)
    })

    it("never runs again a call whose process died after the effect", async () => {
      const { start, resume, decide, client, options, body, held } = await setUp({ actions: { refund: "hasty" } })
      const paused = await start([[call(large)]])
      await decide("approve", held[0].approvalId)
      await new Promise((died) => {
        const run = (action, input, fn, more) =>
          client.run(action, input, async (claim) => (died(await fn(claim)), new Promise(() => {})), more)
        void resume(paused, { options: { ...options, actions: { refund: "hasty" }, client: { ...client, run } } })
      })
      await setTimeout(320)
      expect(await resume(paused)).toEqual({ told: saying(unknown) })
      expect(body).toHaveBeenCalledOnce()
    })

    it("records an error as unknown, unless outcomeOf knows better", async () => {
      const { start, body, options, states } = await setUp()
      body.mockRejectedValue(new Error("Card closed"))
      const { told } = await start([[call(small)]])
      expect(told).toEqual(saying(unknown))
      expect(told[0]).not.toMatch(invitation)
      const tool = { errorFunction: (_, error) => error.message }
      for (const outcome of ["failed", "no_effect"]) {
        const outcomeOf = ({ message }) => (message === "Card closed" ? outcome : undefined)
        const ended = await start([[call(small)]], { runId: outcome, options: { ...options, outcomeOf }, tool })
        expect(ended.told).toEqual(saying(/^(Error: )?Card closed/))
      }
      expect(await states()).toEqual(["unknown", "failed", "no_effect"])
    })

    it("passes an abort on to the tool, and records the doubt", async () => {
      const { start, states } = await setUp()
      const stop = new AbortController()
      const body = async (_, signal) => (stop.abort(), signal.throwIfAborted())
      await expect(start([[call(small)]], { body, signal: stop.signal })).rejects.toThrow()
      await expect.poll(states).toEqual(["unknown"])
    })

    it("names what is wrong with an input or an action", async () => {
      const { start, body, options } = await setUp()
      expect((await start([[call({ ...small, cents: 0 })]])).told).toEqual(saying(/input is invalid: input\.cents/))
      const undeclared = { options: { ...options, actions: { refund: "refnd" } } }
      expect((await start([[call(small)]], undeclared)).told).toEqual(saying(/refnd is not declared/))
      expect(body).not.toHaveBeenCalled()
    })

    it("says that a call ran, when its result could not be kept", async () => {
      const { start, resume, decide, body, held } = await setUp()
      body.mockResolvedValue({ rate: NaN })
      const paused = await start([[call(large)]])
      await decide("approve", held[0].approvalId)
      expect((await resume(paused)).told).toEqual(saying(/rate/))
      expect((await resume(paused)).told).toEqual(saying(/refund succeeded, but its result/))
    })

    it("runs nothing while the ledger is down, and does not deny a call that ran", async () => {
      const { start, resume, decide, body, held, stop, revoke } = await setUp()
      const paused = await start([[call(large)]])
      await decide("approve", held[0].approvalId)
      await resume(paused)
      const doubt = /An earlier try of this call may have taken effect\. Do not call it again/
      if (revoke) {
        await revoke()
        expect((await resume(paused)).told).toEqual(saying(doubt))
      }
      await stop()
      for (const { told } of [await resume(paused), await start([[call(small)]], { runId: "run-2" })]) {
        expect(told).toEqual(saying(/is unavailable/))
        expect(told).toEqual(saying(doubt))
        expect(told[0]).not.toMatch(/denied|has not run/)
        expect(told[0]).not.toMatch(invitation)
      }
      expect(body).toHaveBeenCalledOnce()
    })

    it.skipIf(name.startsWith("LangGraph"))("keeps a tool's own needsApproval, beside the ledger's", async () => {
      const { start, resume, body, held } = await setUp()
      const tool = { needsApproval: async () => true }
      const paused = await start([[call(small)]], { tool })
      expect([held, body.mock.calls]).toEqual([[], []])
      expect(await resume(paused, { tool, approves: true })).toEqual({ told: [paid(small)] })
    })
  })
)
