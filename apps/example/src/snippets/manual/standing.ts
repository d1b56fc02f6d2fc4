import { ApprovalRequired, defineConfig, defineTool, openLedger } from "countersign/promises"
import { z } from "zod"

const restart = defineTool({
  name: "restart",
  description: "Restarts a service.",
  input: z.strictObject({ service: z.string() }),
  action: {
    name: "service.restart",
    targetType: "service",
    commandTargetField: "service",
    approval: "required",
    policy: { standing: { for: "8 hours", uses: 50 } }
  },
  handler: async ({ service }) => `Restarted ${service}`
})

const ledger = await openLedger({ config: defineConfig({ tools: [restart] }) })
const agent = { callerType: "agent", agentId: "on-call" } as const

/** Returns the id of the request, if the call is held. */
const attempt = async (service: string): Promise<string> => {
  try {
    console.log((await ledger.call(agent, restart, { service })).value)
    return ""
  } catch (error) {
    if (!(error instanceof ApprovalRequired)) throw error
    console.log(`Held: ${service}`)
    return error.approvalId
  }
}

const approvalId = await attempt("search")
await ledger.approvals.approve(
  { userId: "maria" },
  { approvalId, confirmed: true, standing: { for: "1 hour", uses: 2 } }
)
for (const service of ["search", "search", "billing", "search", "search"]) await attempt(service)

await ledger.close()
