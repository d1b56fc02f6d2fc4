// What is done about each kind of loss. All but a command's go through the operation's own service.
import { type Deployments, DelegationService, selectedActions, TokenService } from "@countersign/access"
import { standIn } from "@countersign/actions"
import { approvals, ApprovalService, withdrawAction } from "@countersign/approvals"
import { type Callers, fold, idOfStream, Journal, retryOnConflict } from "@countersign/ledger"
import {
  type Actor,
  type AuthorizationDenied,
  decoder,
  draft,
  importedId,
  type InvalidInput,
  type NotFound,
  type RequestContext,
  type Timestamp,
  type Unavailable
} from "@countersign/model"
import { type Payloads, PayloadService, redact, Redaction } from "@countersign/payloads"
import type { Database } from "@countersign/sql"
import { Effect, Predicate } from "effect"
import type { Kind, Loss } from "./Losses.js"

const states = {
  happened: "It took effect, and will not run again.",
  unknown: "It will not run again unless a person resolves that it did not happen.",
  ran_again: "It has RUN SINCE, and should not have. Check what took effect.",
  applied: "Applied anew.",
  cancelled: "The request is cancelled.",
  settled: "Nothing is left to do."
} as const

export interface Handled {
  readonly kind: Kind
  /** Of the entry that was lost. */
  readonly entryId: string
  readonly occurredAt: Timestamp
  readonly organizationId: string
  readonly actionName: string
  readonly target: string
  readonly idempotencyKey: string | null
  /** `found` is all that a dry run says. `refused` is tried again by the next run. */
  readonly state: keyof typeof states | "found" | "refused"
  readonly message: string
}

export type RemedyNeeds =
  | ApprovalService
  | Callers
  | Database
  | DelegationService
  | Deployments
  | Journal
  | Payloads
  | PayloadService
  | TokenService

interface Case extends Loss {
  /** Of the lost entry's stream. */
  readonly id: string
  readonly context: RequestContext
  readonly operator: Actor
  readonly comment: string
}

type Remedy = (
  loss: Case
) => Effect.Effect<
  keyof typeof states | { readonly refused: string },
  AuthorizationDenied | InvalidInput | NotFound | Unavailable,
  RemedyNeeds
>

const applied = Effect.as("applied" as const)
const decodeRedaction = decoder(Redaction, "redaction")
const underHold = { refused: "A legal hold or a retention policy keeps some of it." }

const remedies: Readonly<Record<Kind, Remedy>> = {
  command: ({ entry: last, claim, operator }) =>
    Effect.gen(function* () {
      const journal = yield* Journal
      const { state, change } = standIn({ claim, last }, yield* journal.read(last.stream as string), operator)
      if (change.entries.length > 0) yield* journal.commit(change)
      return state
    }).pipe(retryOnConflict),

  token: ({ id, context }) =>
    applied(Effect.flatMap(TokenService, (tokens) => tokens.revoke(context, { tokenId: id }))),

  delegation: ({ id, context, comment }) =>
    applied(
      Effect.flatMap(DelegationService, (delegations) => delegations.revoke(context, { delegationId: id, comment }))
    ),

  standing: ({ id, context, comment }) =>
    applied(Effect.flatMap(ApprovalService, (service) => service.revokeStanding(context, { standingId: id, comment }))),

  action: ({ id, entry, context, comment }) =>
    Effect.gen(function* () {
      const { state } = fold(selectedActions, id, yield* (yield* Journal).read(entry.stream as string))
      if (state === undefined) return "settled"
      const { deployment, name, version } = state
      return yield* applied(withdrawAction(context, { deployment, name, version, comment }))
    }),

  // A vote cannot be cast from a file, so a request that had ended in any way is cancelled.
  approval: ({ id, entry, context, comment }) =>
    Effect.gen(function* () {
      const { state, version } = fold(approvals, id, yield* (yield* Journal).read(entry.stream as string))
      // A stream that has reached the lost entry's version has gone on without it.
      if (state?.usedAt) return version >= Number(entry.streamVersion) ? "ran_again" : "settled"
      if (state?.status !== "pending" && state?.status !== "approved") return "settled"
      yield* (yield* ApprovalService).cancel(context, { approvalId: id, comment })
      return "cancelled"
    }),

  hold: ({ entry, context }) => {
    const hold = entry.event?.hold
    const reason = Predicate.hasProperty(hold, "reason") ? String(hold.reason) : ""
    return applied(
      Effect.flatMap(PayloadService, (payloads) => payloads.hold(context, { subject: entry.targetId, reason }))
    )
  },

  erasure: ({ entry, context, comment }) =>
    Effect.flatMap(PayloadService, (payloads) => payloads.erase(context, { subject: entry.targetId, comment })).pipe(
      Effect.map(({ held }) => (held > 0 ? underHold : "applied"))
    ),

  redaction: ({ id, entry: { event }, operator, comment }) =>
    Effect.gen(function* () {
      const whole = event?._tag === "Shredded" ? "shred" : "tombstone"
      const how = yield* decodeRedaction(event?._tag === "Redacted" ? { fields: event.fields } : whole)
      const [outcome] = yield* redact(operator, [id], how, { cause: "request", reason: comment })
      return outcome === "done" ? "applied" : outcome === "unchanged" ? "settled" : underHold
    })
}

/** The entry with this id says that a loss has been dealt with, so that a later run does not undo what was done since. */
export const receiptId = ({ entry }: Loss): string => importedId(["recovered", entry.id])

export const describe = ({ kind, entry, claim }: Loss): Handled => {
  const { actionName, targetType, targetId, idempotencyKey } = claim ?? entry
  const { id: entryId, occurredAt, organizationId } = entry
  const target = `${targetType}:${targetId}`
  return { kind, entryId, occurredAt, organizationId, actionName, target, idempotencyKey, state: "found", message: "" }
}

export const remedy = (
  loss: Loss,
  given: RequestContext,
  actor: Actor
): Effect.Effect<Handled, Unavailable, RemedyNeeds> =>
  Effect.gen(function* () {
    const { id: lostId, organizationId, stream, targetType, targetId, actionName } = loss.entry
    const operator = { ...actor, organizationId }
    const state = yield* remedies[loss.kind]({
      ...loss,
      id: idOfStream(stream ?? ""),
      context: { ...given, organizationId },
      operator,
      comment: `Entry ${lostId} was lost in a failover or a restore.`
    }).pipe(
      // What it ended was made after the last entry that survived.
      Effect.catchTag("NotFound", () => Effect.succeed("settled" as const)),
      Effect.catchTag("AuthorizationDenied", "InvalidInput", ({ message }) => Effect.succeed({ refused: message }))
    )
    if (typeof state === "object") return { ...describe(loss), state: "refused", message: state.refused }
    const receipt = draft({
      ...operator,
      id: receiptId(loss),
      actionName: "countersign.recovery.applied",
      actionKind: "update",
      targetType,
      targetId,
      reportedAt: loss.entry.occurredAt,
      summary: `An entry of ${actionName} was lost. ${states[state]}`,
      event: { _tag: "LossHandled", lostId, kind: loss.kind, state }
    })
    yield* retryOnConflict((yield* Journal).commit({ entries: [receipt], writes: [] }))
    return { ...describe(loss), state, message: states[state] }
  })
