import { MemorySaver } from "@langchain/langgraph"
import { createClient } from "countersign/client"
import { gateTools, type HeldCall } from "countersign/langgraph"
import { createAgent } from "langchain"
import { model, refund } from "./yours/langgraph.js"

const client = createClient()
const tools = gateTools([refund], { client, actions: { refund: "payment.refund" } })
const agent = createAgent({ model, tools, checkpointer: new MemorySaver() })
const thread = { configurable: { thread_id: "thread-1" } }
const paused = await agent.invoke({ messages: "Refund €250 of pay_6" }, thread)

for (const { value } of paused.__interrupt__ ?? []) {
  const { approvalId } = value as HeldCall
  console.log(`Waiting for: npx countersign approvals approve ${approvalId}`)
  await client.approval(approvalId, { wait: true })
}
console.log((await agent.invoke(null, thread)).messages.at(-1)?.text)
