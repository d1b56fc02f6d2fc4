import { generateText, type ModelMessage } from "ai"
import { gateTools, type HeldCall } from "countersign/ai-sdk"
import { createClient } from "countersign/client"
import { model, refund } from "./yours/ai-sdk.js"

const client = createClient()
const held: Array<HeldCall> = []
const actions = { refund: "payment.refund" }
const tools = gateTools({ refund }, { client, actions, runId: "chat-1", onHeld: (call) => held.push(call) })
const messages: Array<ModelMessage> = [{ role: "user", content: "Refund €250 of pay_4" }]
const paused = await generateText({ model, tools, messages })
messages.push(...paused.responseMessages) // In version 6: paused.response.messages

for (const { approvalId } of held) console.log(`Waiting for: npx countersign approvals approve ${approvalId}`)
for (const { approvalId } of held) await client.approval(approvalId, { wait: true })
const asked = paused.content.filter((part) => part.type === "tool-approval-request")
const answer = { type: "tool-approval-response", approved: true } as const // The tool still asks the ledger.
messages.push({ role: "tool", content: asked.map(({ approvalId }) => ({ ...answer, approvalId })) })
console.log((await generateText({ model, tools, messages })).text)
