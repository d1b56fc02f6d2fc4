// How far some votes go towards each requirement of a policy.
import { type ApprovalPolicy, type Requirement, requirementsOf } from "@countersign/model"
import type { Approval } from "./Approval.js"

interface Ballots {
  readonly policy: ApprovalPolicy
  readonly votes: ReadonlyArray<Pick<Approval["votes"][number], "vote" | "by" | "meets">>
}

export interface Tally extends Requirement {
  /** The ids of the users whose votes in favour count towards it. */
  readonly approvedBy: ReadonlyArray<string>
}

export const tallyOf = ({ policy, votes }: Ballots): ReadonlyArray<Tally> =>
  requirementsOf(policy).map((requirement, at) => ({
    ...requirement,
    approvedBy: votes.flatMap(({ vote, by, meets = [0] }) => (vote === "approve" && meets.includes(at) ? by : []))
  }))

/** The fewest further votes that could meet every requirement. */
export const votesNeeded = (ballots: Ballots): number =>
  Math.max(0, ...tallyOf(ballots).map(({ quorum, approvedBy }) => quorum - approvedBy.length))
