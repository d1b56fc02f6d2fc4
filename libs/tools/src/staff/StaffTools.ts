import { AccessService, type DelegationService, enforced, lacks, operations } from "@countersign/access"
import { makeGate, selectGraph } from "@countersign/actions"
import type { ApprovalService } from "@countersign/approvals"
import { Callers, type LedgerStore } from "@countersign/ledger"
import { Effect } from "effect"
import { gateSource } from "../GateSource.js"
import type { ServedTool, ToolSource } from "../ToolSource.js"
import { approvingTools } from "./Approving.js"
import { readingTools } from "./Reading.js"
import { CurrentCall, type StaffTool } from "./StaffTool.js"

export type StaffServices =
  | Effect.Effect.Context<ReturnType<typeof makeGate>>
  | Callers
  | AccessService
  | LedgerStore
  | ApprovalService
  | DelegationService

/**
 * The ten staff tools. Each calls the owner of its operation, which checks access and records a refusal. They run
 * behind a gate of their own for what any tool call has: its session's restraints, a budget, a key and an `entryId`.
 * That gate's graph is not published, since none of them needs approval.
 */
export const staffTools: Effect.Effect<ToolSource, never, StaffServices> = Effect.gen(function* () {
  const [access, callers] = yield* Effect.all([AccessService, Callers])
  const all = [...readingTools, ...approvingTools]
  const graph = yield* Effect.orDie(
    selectGraph(
      "countersign",
      all.map(({ tool }) => tool)
    )
  )
  const source = gateSource(yield* makeGate(graph, { ruled: false }))

  const named = (name: string): StaffTool<unknown> => all.find(({ tool }) => tool.name === name) as StaffTool<unknown>
  const describe = (tool: ServedTool): ServedTool => ({
    ...tool,
    action: { ...tool.action, ...named(tool.name).asks }
  })

  return {
    changes: source.changes,
    find: (name) => Effect.map(source.find(name), (tool) => tool && describe(tool)),
    list: (context) =>
      Effect.zipWith(callers.admit(enforced(context)), source.list(context), (caller, tools) =>
        tools.filter(({ name }) => !lacks(caller, operations[named(name).operation])).map(describe)
      ),
    call: (context, name, input, control) =>
      source.call(context, name, input, control).pipe(
        Effect.provideService(CurrentCall, { context: enforced(context), control }),
        // A replay never reaches the owner.
        Effect.tap(({ replayed }) => (replayed ? access.authorize(context, named(name).operation) : Effect.void))
      )
  }
})
