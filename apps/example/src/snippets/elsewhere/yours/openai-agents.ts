// What an application has already: a tool, and a model. This one asks for a refund, and then repeats the tool's result.
import { setTracingDisabled, tool } from "@openai/agents"
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing"
import { z } from "zod"

setTracingDisabled(true)

export const refund = tool({
  name: "refund",
  description: "Refunds a payment",
  parameters: z.object({ paymentId: z.string(), cents: z.number() }),
  execute: ({ cents }) => `Refunded ${cents} cents`
})

export const model = new ScriptedModel([
  [functionCall("refund", { paymentId: "pay_5", cents: 25_000 }, { callId: "call_0" })],
  modelResponder(({ request }) => [assistantMessage(Object(request.input.at(-1)).output.text)])
])
