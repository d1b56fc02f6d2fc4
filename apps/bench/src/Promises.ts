// The same writes through `countersign/promises`, with async handlers and Zod.
import {
  ApprovalRequired,
  defineConfig,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  migrate,
  openLedger
} from "countersign/promises"
import pg from "pg"
import { z } from "zod"
import { agent, connections, type Contender, entry, thingsTable } from "./Contender.js"

const input = z.object({ id: z.string() })

const plain = (name: string, approval: "never" | "required") =>
  defineTool({
    name,
    description: "Does nothing, so that only the gate is measured.",
    input,
    action: { name, targetType: "thing", commandTargetField: "id", approval },
    handler: async () => ({ done: true })
  })

const created = defineTool({
  name: "created",
  description: "Inserts one row.",
  input,
  action: { name: "created", targetType: "thing", createdTarget: {} },
  handler: ({ id }, { admitted }) =>
    executeAdmittedCreatedTargetCommand(
      { admitted },
      {
        create: async (client) => {
          await client.query("insert into things values ($1)", [id])
          return { value: id, targetId: id }
        },
        replay: async (_client, { reference }) => reference.id
      }
    )
})

const config = defineConfig({ tools: [plain("gate", "never"), plain("approval", "required"), created], search: false })

export const openPromises = async (databaseUrl: string): Promise<Contender> => {
  await migrate({ databaseUrl })
  const pool = new pg.Pool({ connectionString: databaseUrl })
  await pool.query(thingsTable)
  const ledger = await openLedger({ databaseUrl, maxConnections: connections, config })

  const call = (tool: string, organizationId: string, id: string) =>
    ledger.call(agent(organizationId), tool, { id }, { idempotencyKey: id })

  return {
    pool,
    Client: pg.Client,
    tables: ["countersign.entries"],
    writes: {
      append: (organizationId, id) => ledger.append(entry(organizationId, id)),
      created: (organizationId, id) => call("created", organizationId, id),
      gate: (organizationId, id) => call("gate", organizationId, id),
      approval: async (organizationId, id) => {
        const refusal = await call("approval", organizationId, id).catch((error: unknown) => error)
        if (!(refusal instanceof ApprovalRequired)) throw refusal
        const { approvalId } = refusal
        await ledger.approvals.approve({ userId: "approver", organizationId }, { approvalId, confirmed: true })
        return call("approval", organizationId, id)
      }
    },
    reads: {},
    close: async () => {
      await ledger.close()
      await pool.end()
    }
  }
}
