import { Agent, run, RunState } from "@openai/agents"
import { createClient } from "countersign/client"
import { gateTools, type HeldCall } from "countersign/openai-agents"
import { model, refund } from "./yours/openai-agents.js"

const client = createClient()
const held: Array<HeldCall> = []
const actions = { refund: "payment.refund" }
const tools = gateTools([refund], { client, actions, runId: "run-1", onHeld: (call) => held.push(call) })
const agent = new Agent({ name: "Support", model, tools })
const saved = (await run(agent, "Refund €250 of pay_5")).state.toString()

for (const { approvalId } of held) console.log(`Waiting for: npx countersign approvals approve ${approvalId}`)
for (const { approvalId } of held) await client.approval(approvalId, { wait: true })
const state = await RunState.fromString(agent, saved)
for (const call of state.getInterruptions()) state.approve(call) // The tool still asks the ledger.
console.log((await run(agent, state)).finalOutput)
