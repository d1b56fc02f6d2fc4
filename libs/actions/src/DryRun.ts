import type { ApprovalPolicy, Refusal, ToolFailed } from "@countersign/model"
import type { Stage } from "@countersign/payloads"
import type { Call } from "./Call.js"
import type { Committed } from "./Claims.js"
import { decide, type Decision } from "./Decide.js"
import type { State } from "./Load.js"

/** What would happen to a call, as things stand. */
export interface DryRun {
  /** `replay`: its key has been used, and it would get what that command came to. */
  readonly would: "run" | "replay" | "hold" | "refuse"
  /** The rules that decide it. With none, its action's default does. */
  readonly rules: ReadonlyArray<string>
  /** The rules with `observe` that match, and what each would do. */
  readonly observed: ReadonlyArray<Readonly<{ rule: string; then: "allow" | "hold" | "deny" }>>
  /** For `hold`: who would have to approve. */
  readonly policy: ApprovalPolicy | null
  /** The request that it waits for already, or the approval that it would use. */
  readonly approvalId: string | null
  /** For `refuse`: the error that the call would get. */
  readonly error: Refusal | ToolFailed | null
  readonly summary: string | null
}

const nothing = { rules: [], observed: [], policy: null, approvalId: null, error: null, summary: null } as const

export const wouldRefuse = (error: Refusal | ToolFailed): DryRun => ({ ...nothing, would: "refuse", error })

const keepNothing: Stage = ({ payloadKind }) => ({ reference: { payloadKind, storageRef: "" }, writes: [] })

/** A guarded command's owner is not asked, since that would lock its target. */
export const decideDry = (call: Call, state: State): Decision => decide(call, state, keepNothing)

/** The decision, without its change. A request that has only been decided on has no id to give. */
export const dryRunOf = (call: Call, decision: Committed): DryRun => {
  const { decidedBy: rules = [], observed = [] } = decision.rules ?? {}
  const common = { ...nothing, rules, observed, summary: call.summary ?? null }
  switch (decision._tag) {
    case "Claim":
      return { ...common, would: "run", approvalId: decision.claim.entry.approvalId }
    case "Replay":
      return { ...common, would: "replay" }
    case "Hold":
      return {
        ...common,
        would: "hold",
        policy: decision.approval.policy,
        approvalId: decision.change && !decision.appended ? null : decision.approval.id
      }
    case "Refuse":
      return { ...common, would: "refuse", error: decision.error }
  }
}
