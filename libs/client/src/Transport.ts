// The protocol, without the way that it travels. Each method is one try, and rejects with a `CountersignError`.
import type { ApprovalRequest, Client, FailureOutcome, Outlook } from "./Types.js"

export type ClaimAnswer =
  | Readonly<{ state: "claimed"; commandId: string; deadline: string }>
  | Readonly<{ state: "replayed"; commandId: string; value?: unknown }>
  | (Readonly<{ state: "dry_run" }> & Outlook)

export interface ClaimRequest {
  readonly action: string
  readonly input: unknown
  readonly attempt?: string | undefined
  readonly idempotencyKey?: string | undefined
  readonly approvalId?: string | undefined
  readonly reasonCode?: string | undefined
  readonly correlationId?: string | undefined
  readonly workflowRunId?: string | undefined
  readonly workflowStepId?: string | undefined
  readonly mayNotReport?: true
  readonly dryRun?: true
  readonly ask?: true
}

export interface Report {
  readonly outcome: "succeeded" | FailureOutcome
  readonly value?: unknown
  readonly error?: string
  readonly ran?: true
  readonly omitted?: "too_large" | "not_encodable"
}

export interface Transport extends Pick<Client, "command" | "withdraw"> {
  /** It takes no signal: a claim whose answer no one reads would end as an unknown outcome. */
  readonly claim: (request: ClaimRequest) => Promise<ClaimAnswer>
  readonly report: (commandId: string, report: Report) => Promise<unknown>
  readonly extend: (commandId: string) => Promise<Readonly<{ deadline: string }>>
  /** It answers once the request is decided, or after `seconds`, which may be 0. */
  readonly approval: (approvalId: string, seconds: number, signal?: AbortSignal) => Promise<ApprovalRequest>
  /** The time by the clock that deadlines are set by. */
  readonly now: () => number
}
