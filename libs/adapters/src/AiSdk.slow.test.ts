import { describeOnServer } from "@countersign/testing"
import { gateTools } from "countersign/ai-sdk"
import { describe, expect, it, vi } from "vitest"
import { aiVersions, mockOf, schema } from "./frameworks.fixture.js"
import { gate, large, small } from "./ledgers.fixture.js"

const step = { toolCallId: "call_0", messages: [] }

describeOnServer("countersign/ai-sdk", () => {
  describe.each(aiVersions)("%s", (_, ai, Mock) => {
    it("streams a generator's values, records the last, and replays that", async () => {
      const { options } = await gate()
      const refund = ai.tool({
        inputSchema: schema,
        async *execute() {
          yield* ["sending", "sent"]
        }
      })
      const outputs = async () => {
        const tools = gateTools({ refund }, { ...options, runId: "r" })
        const model = mockOf(Mock, [[{ id: "call_0", input: small }]])
        const seen = []
        for await (const part of ai.streamText({ model, tools, prompt: "Refund" }).fullStream)
          if (part.type === "tool-result") seen.push(part.preliminary ? `${part.output}…` : part.output)
        return seen
      }
      expect(await outputs()).toEqual(["sending…", "sent…", "sent"])
      expect(await outputs()).toEqual(["sent…", "sent"])
    })
  })

  it("keeps the claim until a stream ends, whoever stops reading and however it was made", async () => {
    const { options, states } = await gate()
    async function* execute({ paymentId }) {
      yield "sending"
      if (paymentId === "bad") throw new Error("Timed out")
      yield "sent"
    }
    const gated = (runId, execute) => gateTools({ refund: { execute } }, { ...options, runId }).refund.execute
    for await (const value of gated("left", execute)(small, step)) if (value === "sending") break
    await expect.poll(states).toEqual(["succeeded"])
    expect(await gated("plain", (input) => execute(input))(small, step)).toBe("sent")
    const failing = gated("failing", execute)({ ...small, paymentId: "bad" }, step)
    expect((await failing.next()).value).toBe("sending")
    await expect(failing.next()).rejects.toThrow(/is not known.*Timed out/)
    expect(await states()).toEqual(["succeeded", "succeeded", "unknown"])
  })

  it("does not run a held call that toolApproval approves", async () => {
    const { options, held } = await gate()
    const [, ai, Mock] = aiVersions[1]
    const execute = vi.fn()
    const { content } = await ai.generateText({
      model: mockOf(Mock, [[{ id: "call_0", input: large }]]),
      tools: gateTools({ refund: ai.tool({ inputSchema: schema, execute }) }, { ...options, runId: "r" }),
      toolApproval: () => "approved",
      prompt: "Refund"
    })
    expect(content.at(-1).error.message).toContain(`waits for a person to decide request ${held[0].approvalId}`)
    expect(execute).not.toHaveBeenCalled()
  })

  it("refuses what it cannot gate, and options that cannot be meant", async () => {
    const options = { ...(await gate()).options, runId: "r" }
    const tools = { search: { inputSchema: schema }, refund: { inputSchema: schema, execute: () => 1 } }
    const given = (more) => () => gateTools(tools, { ...options, except: ["search"], ...more })
    expect(given({})().search).toBe(tools.search)
    expect(given({})().refund.inputSchema).toBe(schema)
    expect(given({ except: [] })).toThrow(/search cannot be gated, since it has no execute/)
    expect(given({ actions: { refnd: "x" } })).toThrow("no tool named refnd. The tools are search, refund")
    expect(given({ actions: { search: "x" } })).toThrow("search is in both")
    expect(given({ runId: undefined })).toThrow("runId must be")
    expect(given({ client: undefined })).toThrow("client must be")
  })
})
