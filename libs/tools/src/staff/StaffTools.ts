import type { DelegationService } from "@countersign/access"
import { type GateInternals, makeGate, selectGraph } from "@countersign/actions"
import type { ApprovalService } from "@countersign/approvals"
import type { LedgerStore } from "@countersign/ledger"
import { Effect } from "effect"
import { gateSource } from "../GateSource.js"
import type { ToolSource } from "../ToolSource.js"
import { approvingTools } from "./Approving.js"
import { readingTools } from "./Reading.js"

export type StaffServices =
  Effect.Effect.Context<ReturnType<typeof makeGate>> | LedgerStore | ApprovalService | DelegationService

/**
 * The ten staff tools, behind a gate of their own. Its graph is not published, since none of them needs approval.
 * `gate` has the tools for which approval can be requested.
 */
export const staffTools = (gate: GateInternals): Effect.Effect<ToolSource, never, StaffServices> =>
  Effect.orDie(selectGraph("countersign", [...readingTools, ...approvingTools(gate)])).pipe(
    Effect.flatMap(makeGate),
    Effect.map(gateSource)
  )
