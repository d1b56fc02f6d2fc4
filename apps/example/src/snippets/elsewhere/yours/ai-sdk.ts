// What an application has already: a tool, and a model. This one asks for a refund, and then repeats the tool's result.
import { tool } from "ai"
import { MockLanguageModelV4 } from "ai/test"
import { z } from "zod"

export const refund = tool({
  description: "Refunds a payment",
  inputSchema: z.object({ paymentId: z.string(), cents: z.number() }),
  execute: ({ cents }) => `Refunded ${cents} cents`
})

const input = JSON.stringify({ paymentId: "pay_4", cents: 25_000 })

export const model = new MockLanguageModelV4({
  doGenerate: async ({ prompt }) => {
    const [part] = prompt.findLast(({ role }) => role === "tool")?.content ?? []
    const result =
      typeof part === "object" && part.type === "tool-result" && "value" in part.output && part.output.value
    return {
      content: [
        result
          ? { type: "text", text: String(result) }
          : { type: "tool-call", toolCallId: "call_0", toolName: "refund", input }
      ],
      finishReason: { unified: result ? "stop" : "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 }
      },
      warnings: []
    }
  }
})
