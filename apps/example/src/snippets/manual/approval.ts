import { ApprovalService, Countersign, defineConfig, defineTool, ToolActionPolicyGate } from "countersign"
import { Effect, Schema } from "effect"

const deleteBackup = defineTool({
  name: "delete_backup",
  description: "Deletes a backup for good.",
  input: Schema.Struct({ backupId: Schema.String }),
  action: {
    name: "backup.delete",
    targetType: "backup",
    commandTargetField: "backupId",
    approval: "required",
    policy: { quorum: 2, approvers: ["maria", "omar", "wei"] }
  },
  handler: ({ backupId }) => Effect.succeed(`Deleted ${backupId}`)
})

const program = Effect.gen(function* () {
  const gate = yield* ToolActionPolicyGate
  const approvals = yield* ApprovalService
  const agent = { callerType: "agent", agentId: "janitor" } as const
  const call = gate.call(agent, deleteBackup, { backupId: "bak_1" }, { idempotencyKey: "cleanup-1" })

  const result = yield* Effect.catchTag(call, "ApprovalRequired", ({ code, approvalId }) =>
    Effect.gen(function* () {
      console.log(code)
      // People do this, usually in the console or on the command line.
      for (const userId of ["maria", "omar"]) {
        yield* approvals.approve({ userId }, { approvalId, confirmed: true })
        console.log(`${userId} voted: ${(yield* approvals.get(approvalId)).status}`)
      }
      return yield* call
    })
  )
  console.log(result.value)
})

await Effect.runPromise(Effect.provide(program, Countersign.layer({ config: defineConfig({ tools: [deleteBackup] }) })))
