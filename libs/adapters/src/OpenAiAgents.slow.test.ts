import { setTimeout } from "node:timers/promises"
import { describeOnServer } from "@countersign/testing"
import * as agents from "@openai/agents"
import { gateTools } from "countersign/openai-agents"
import { expect, it, onTestFinished, vi } from "vitest"
import { overOpenAi, schema, scripted } from "./frameworks.fixture.js"
import { gate, small } from "./ledgers.fixture.js"

const steps = [[{ id: "call_0", input: small }]]
const fails = () => Promise.reject(new RangeError("Card closed"))
const refundWith = (execute) => agents.tool({ name: "refund", description: "", parameters: schema, execute })

describeOnServer("countersign/openai-agents", () => {
  it("sees a failure with tracing on, and leaves it on the tool's span", async () => {
    const { options, states } = await gate()
    const spans = []
    const nothing = async () => {}
    const hooks = ["onTraceStart", "onTraceEnd", "onSpanStart", "shutdown", "forceFlush"].map((name) => [name, nothing])
    agents.setTraceProcessors([{ ...Object.fromEntries(hooks), onSpanEnd: async (span) => void spans.push(span) }])
    agents.setTracingDisabled(false)
    onTestFinished(() => (agents.setTracingDisabled(true), agents.setTraceProcessors([])))
    await overOpenAi({ options, runId: "failing", steps, body: fails })
    await overOpenAi({ options, runId: "working", steps, body: () => agents.withCustomSpan(nothing, { data: {} }) })
    expect(await states()).toEqual(["unknown", "succeeded"])
    const ofType = (type) => spans.filter(({ spanData }) => spanData.type === type)
    expect(ofType("function").map(({ error }) => error !== null)).toEqual([true, false])
    expect(ofType("custom")[0].parentId).toBe(ofType("function")[1].spanId)
  })

  it("gives outcomeOf the error itself where there is no errorFunction, and lets it end the run", async () => {
    const { options, states } = await gate()
    const outcomeOf = (error) => (error instanceof RangeError ? "failed" : undefined)
    const turn = { options: { ...options, outcomeOf }, runId: "r", steps, body: fails, tool: { errorFunction: null } }
    await expect(overOpenAi(turn)).rejects.toThrow("Card closed")
    expect(await states()).toEqual(["failed"])
    expect((await overOpenAi(turn)).told).toEqual(["refund failed: Card closed"])
  })

  it("records no effect for an input that the tool's schema turns down", async () => {
    const { options, states } = await gate()
    const body = vi.fn()
    await overOpenAi({ options, runId: "r", steps: [[{ id: "call_0", input: { cents: 10 } }]], body })
    expect([await states(), body.mock.calls]).toEqual([["no_effect"], []])
  })

  it("takes a timeout for an unknown outcome", async () => {
    const { options, states } = await gate()
    const turn = { options, steps, body: (_, signal) => setTimeout(60_000, null, { signal }) }
    const { told } = await overOpenAi({ ...turn, runId: "told", tool: { timeoutMs: 20 } })
    expect(told).toEqual([expect.stringMatching(/is not known\. Do not call it again.*timed out/)])
    const tool = { timeoutMs: 20, timeoutBehavior: "raise_exception" }
    await expect(overOpenAi({ ...turn, runId: "raised", tool })).rejects.toThrow(agents.ToolTimeoutError)
    expect(await states()).toEqual(["unknown", "unknown"])
  })

  it("tells apart the calls that two agents of a run make under one id", async () => {
    const { options } = await gate()
    const tools = gateTools([refundWith(({ cents }) => `Refunded ${cents}`)], { ...options, runId: "r" })
    for (const cents of [1, 2]) {
      const model = scripted([[{ id: "call_0", input: { ...small, cents } }]])
      const agent = new agents.Agent({ name: `Agent ${cents}`, model, tools, toolUseBehavior: "stop_on_first_tool" })
      expect((await agents.run(agent, "Refund")).finalOutput).toBe(`Refunded ${cents}`)
    }
  })

  it("refuses a hosted tool, an agent, and a run with no id", async () => {
    const options = { ...(await gate()).options, runId: "r" }
    const [search, agent] = [agents.webSearchTool(), new agents.Agent({ name: "inner" }).asTool({})]
    expect(() => gateTools([search], options)).toThrow("web_search cannot be gated")
    expect(() => gateTools([agent], options)).toThrow("inner cannot be gated")
    expect(gateTools([search], { ...options, except: ["web_search"] })[0]).toBe(search)
    await expect(overOpenAi({ options, steps, body: fails })).rejects.toThrow("runId must be")
  })
})
