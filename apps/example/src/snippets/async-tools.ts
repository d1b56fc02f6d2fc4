import {
  ApprovalRequired,
  defineConfig,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  openLedger
} from "countersign/promises"
import { SqlClient } from "@effect/sql"
import { Effect, Layer } from "effect"
import { z } from "zod"

const closeAccount = defineTool({
  name: "close_account",
  description: "Closes an account.",
  input: z.strictObject({ accountId: z.string() }),
  action: {
    name: "account.close",
    targetType: "account",
    commandTargetField: "accountId",
    risk: "high",
    approval: "required",
    effect: "database"
  },
  handler: async ({ accountId }, { client }) => {
    const { rowCount } = await client.query("update accounts set closed = true where id = $1", [accountId])
    return { closed: rowCount === 1 }
  }
})

const openAccount = defineTool({
  name: "open_account",
  description: "Opens an account.",
  input: z.strictObject({ email: z.email() }),
  action: { name: "account.open", targetType: "account", createdTarget: {} },
  handler: ({ email }, { admitted }) =>
    executeAdmittedCreatedTargetCommand(
      { admitted },
      {
        create: async (client) => {
          const accountId: string = crypto.randomUUID()
          await client.query("insert into accounts (id, email) values ($1, $2)", [accountId, email])
          return { value: { accountId }, targetId: accountId }
        },
        replay: async (_client, { reference }) => ({ accountId: reference.id })
      }
    )
})

// Only so that this file also runs on the embedded database. An application has its own migrations.
const layer = Layer.effectDiscard(
  Effect.flatMap(SqlClient.SqlClient, (sql) => sql`create table accounts (id text, email text, closed boolean)`)
)

const ledger = await openLedger({ config: defineConfig({ tools: [openAccount, closeAccount], layer }) })
const agent = { callerType: "agent", agentId: "support" } as const

const opened = await ledger.call(agent, openAccount, { email: "ada@example.test" }, { idempotencyKey: "signup-1" })
const close = () => ledger.call(agent, closeAccount, opened.value, { idempotencyKey: "ticket-7" })

try {
  await close()
} catch (error) {
  if (!(error instanceof ApprovalRequired)) throw error
  // A person does this, usually in another process.
  await ledger.approvals.approve({ userId: "maria" }, { approvalId: error.approvalId, confirmed: true })
}
console.log((await close()).value)

await ledger.close()
