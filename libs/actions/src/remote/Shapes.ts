// What a caller who runs a command itself sends, and is told.
import { Identifier, Links, maybe, type Principal, type Timestamp } from "@countersign/model"
import { Schema } from "effect"
import { Control } from "../Call.js"
import type { DryRun } from "../DryRun.js"

export const ClaimRequest = Schema.Struct({
  action: Identifier,
  input: Schema.optional(Schema.Unknown),
  attempt: maybe(Identifier),
  /** The caller does not always learn whether it ran, so a missing report is no sign of a crash. */
  mayNotReport: maybe(Schema.Boolean),
  dryRun: maybe(Schema.Boolean),
  /** A dry run that opens the request of a call which would be held. */
  ask: maybe(Schema.Boolean),
  ...Control.fields,
  ...Links.fields
})
export type ClaimRequest = typeof ClaimRequest.Type

export type ClaimAnswer =
  | Readonly<{ state: "claimed"; commandId: string; deadline: Timestamp }>
  | Readonly<{ state: "replayed"; commandId: string; value?: unknown }>
  | (Readonly<{ state: "dry_run" }> & DryRun)

export const Report = Schema.Struct({
  outcome: Schema.Literal("succeeded", "failed", "no_effect", "unknown"),
  value: Schema.optional(Schema.Unknown),
  error: Schema.optional(Schema.Unknown),
  /** Why a success comes without the value that it had. */
  omitted: maybe(Schema.Literal("too_large", "not_encodable")),
  /** With `unknown`: it is known to have run, and only how it ended is not. No operator has to find out. */
  ran: maybe(Schema.Boolean)
})
export type Report = typeof Report.Type

export interface Reported {
  readonly commandId: string
  readonly outcome: Report["outcome"]
  readonly entryId: string
  /** Why a replay will not have the value. */
  readonly omitted?: "too_large" | "not_encodable" | "secret"
}

export interface Extended {
  readonly commandId: string
  readonly deadline: Timestamp
  /** No extension goes past this. */
  readonly maxDeadline: Timestamp
}

export interface CommandView {
  readonly commandId: string
  readonly action: string
  readonly state: "claimed" | "unreported" | Report["outcome"]
  readonly idempotencyKey: string | null
  readonly principal: Principal
  readonly targetType: string
  readonly targetId: string
  readonly correlationId: string | null
  readonly approvalId: string | null
  readonly claimedAt: Timestamp
  readonly deadline: Timestamp
  /** The claim. */
  readonly entryId: string
  readonly outcomeEntryId: string | null
  /** What was reported, for the principal who reported it, while it is kept. */
  readonly value?: unknown
  readonly error?: string
}
