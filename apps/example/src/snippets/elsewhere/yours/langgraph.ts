// What an application has already: a tool, and a model. This one asks for a refund, and then repeats the conversation.
import { FakeToolCallingModel, tool } from "langchain"
import { z } from "zod"

export const refund = tool(({ cents }) => `Refunded ${cents} cents`, {
  name: "refund",
  description: "Refunds a payment",
  schema: z.object({ paymentId: z.string(), cents: z.number() })
})

export const model = new FakeToolCallingModel({
  toolCalls: [[{ id: "call_0", name: "refund", args: { paymentId: "pay_6", cents: 25_000 } }], []]
})
