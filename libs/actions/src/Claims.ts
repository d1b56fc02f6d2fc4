import { approvalRequired, Authorizer, type Standing, termsOf } from "@countersign/approvals"
import {
  advance,
  type Change,
  combine,
  fold,
  type History,
  Journal,
  type Loaded,
  retryOnConflict,
  streamOf,
  VersionConflict
} from "@countersign/ledger"
import {
  authorOf,
  type Draft,
  type DraftFields,
  fingerprintJson,
  newId,
  type Refusal,
  sha256,
  type Unavailable
} from "@countersign/model"
import { Effect, Either } from "effect"
import { type Attempt, commandScope, type Dispatch, dispatches, type Event, priorAttempt } from "./Command.js"
import { type Assessment, commandFields, type Invocation } from "./Invocation.js"
import type { Terminal } from "./Outcome.js"
import { Restraints } from "./Restraints.js"

export interface Claim {
  readonly claim: Draft
  readonly stream: Loaded<Dispatch>
}

/** A refusal is a value here, because a request that was opened must be committed though the call is refused. */
export type Claimed =
  | Readonly<{ _tag: "Claimed" } & Claim>
  | Readonly<{ _tag: "Repeated"; attempt: Attempt }>
  | Readonly<{ _tag: "Refused"; error: Refusal }>

type Cleared = Extract<Standing, { _tag: "Granted" | "Waived" }>

/** The preflight entry, and with it the approval's use or else the input, which an approval has kept already. */
const preflight = (
  invocation: Invocation,
  assessment: Assessment | undefined,
  standing: Cleared
): { readonly fields: DraftFields & { id: string; event: Event }; readonly change: Change } => {
  const { action, control } = invocation
  const id = newId()
  const read = action.kind === "read"
  const approval = standing._tag === "Granted" ? standing.approval : undefined
  const staged = approval ? undefined : invocation.keep("command_input", invocation.input)
  const input = approval?.command ?? staged?.reference
  return {
    change:
      standing._tag === "Granted"
        ? standing.use(id)
        : combine(standing.change, { entries: [], writes: staged?.writes ?? [] }),
    fields: {
      ...commandFields(invocation),
      id,
      status: "requested",
      evaluatedRisk: assessment?.risk ?? invocation.risk,
      approvalId: approval?.id,
      causationActionId: approval?.requestedActionId,
      idempotencyScope: control.idempotencyKey && commandScope,
      idempotencyKey: control.idempotencyKey,
      idempotencyFingerprint: invocation.fingerprint,
      mutationDetail: read ? null : { commandInputRef: input?.storageRef },
      payloads: input && [input],
      event: {
        _tag: "Started",
        deadlineMillis: action.deadlineMillis,
        external: !read && action.effect === "external",
        ...(control.reasonCode && { reasonCode: control.reasonCode })
      }
    }
  }
}

const terminalOf = (
  claim: Draft,
  { fields }: Terminal,
  { reversal }: Invocation["action"]
): DraftFields & { id: string; event: Event } => ({
  ...claim,
  payloads: null,
  causationActionId: claim.id,
  ...fields,
  id: newId(),
  mutationDetail: claim.mutationDetail && {
    ...claim.mutationDetail,
    ...fields.mutationDetail,
    ...(reversal &&
      fields.status === "succeeded" && {
        reversalKind: reversal.kind,
        reversalCommandId: reversal.command,
        reversalCommandVersion: reversal.version
      })
  }
})

/** Starts and finishes commands. A command's stream is its lock: only one writer can append each version. */
export class Claims extends Effect.Service<Claims>()("countersign/Claims", {
  effect: Effect.gen(function* () {
    const journal = yield* Journal
    const authorizer = yield* Authorizer
    const restraints = yield* Restraints

    const standingOf = (
      invocation: Invocation,
      assessment: Assessment | undefined
    ): Effect.Effect<Standing, Unavailable> => {
      const { caller, action, control, input } = invocation
      if (action.policy === null) return Effect.succeed({ _tag: "Waived", change: combine() })
      const bound = assessment && {
        risk: assessment.risk,
        fingerprint: fingerprintJson({ command: invocation.fingerprint, targetState: sha256(assessment.targetState) })
      }
      const terms = termsOf(caller, action, action.policy, { ...invocation, ...bound })
      return authorizer.standing(
        {
          ...assessment,
          author: authorOf(caller),
          terms,
          input,
          keep: invocation.keep,
          reasonCode: control.reasonCode ?? null,
          assignee: null
        },
        control.approvalId ?? null
      )
    }

    /** Appends the preflight, and spends the approval and the budgets, in one statement. Or says why it cannot. */
    const claim = <E = never, R = never>(
      invocation: Invocation,
      assess?: Effect.Effect<Assessment, E, R>
    ): Effect.Effect<Claimed, E | Unavailable, R> =>
      Effect.gen(function* () {
        // Most commands are new, so the stream is read only when something says that this one may not be.
        let history: History = { entries: [], now: "" }
        const historyMoved = invocation.control.idempotencyKey
          ? Effect.map(
              Effect.suspend(() => journal.read(streamOf(dispatches, invocation.commandId))),
              (read) => {
                const moved = read.entries.length > history.entries.length
                history = read
                return moved
              }
            )
          : Effect.succeed(false)

        /** The approval or the budget may be gone because this very command has spent it. */
        const refuse = (error: Refusal, change?: Change): Effect.Effect<Claimed, VersionConflict | Unavailable> =>
          Effect.gen(function* () {
            if (yield* historyMoved) return yield* new VersionConflict()
            if (change !== undefined) yield* journal.commit(change)
            return { _tag: "Refused", error }
          })

        // A finished command has changed its own target, and must be replayed without looking at it.
        if (assess !== undefined) yield* historyMoved
        const assessed = assess && (yield* Effect.cached(assess))

        return yield* Effect.gen(function* () {
          const prior = priorAttempt(history, invocation)
          if (Either.isLeft(prior)) return { _tag: "Refused", error: prior.left } as const
          if (prior.right !== undefined) return { _tag: "Repeated", attempt: prior.right } as const

          const assessment = assessed && (yield* assessed)
          const spend = yield* Effect.either(restraints.start(invocation.caller, invocation.action))
          if (Either.isLeft(spend)) return yield* spend.left._tag === "Unavailable" ? spend.left : refuse(spend.left)
          const standing = yield* standingOf(invocation, assessment)
          if (standing._tag === "Refused") return yield* refuse(standing.error)
          if (standing._tag === "Held") return yield* refuse(approvalRequired(standing), standing.change)

          const { fields, change } = preflight(invocation, assessment, standing)
          const started = advance(dispatches, fold(dispatches, invocation.commandId, history), [fields])
          yield* Effect.tapErrorTag(
            journal.commit(spend.right(fields.id), change, started),
            "VersionConflict",
            () => historyMoved
          )
          return { _tag: "Claimed", claim: started.entries[0] as Draft, stream: started.next } as const
        }).pipe(retryOnConflict) as Effect.Effect<Claimed, E | Unavailable, R>
      })

    /**
     * Appends the terminal entry, and returns its id. Running the same effect again never appends a second. Domain code
     * can end a transaction behind our back, and a result without its claim must not be written.
     */
    const finish = (
      invocation: Invocation,
      { claim, stream }: Claim,
      terminal: Terminal,
      claimed: "Committed" | "InTransaction"
    ): Effect.Effect<string, Unavailable> => {
      const fields = terminalOf(claim, terminal, invocation.action)
      const append = (to: Loaded<Dispatch>): Effect.Effect<void, VersionConflict | Unavailable> =>
        journal.commitAfter(
          claimed === "InTransaction" ? claim.id : undefined,
          combine(advance(dispatches, to, [fields]), { entries: [], writes: terminal.writes })
        )
      // Either our own earlier try got through, or the command was marked unknown or resolved before its result came.
      const appendLate = (): ReturnType<typeof append> =>
        Effect.flatMap(journal.read(claim.stream as string), (history) =>
          history.entries.some(({ id }) => id === fields.id)
            ? Effect.void
            : append(fold(dispatches, stream.id, history))
        )
      return append(stream).pipe(
        Effect.catchTag("VersionConflict", () => retryOnConflict(appendLate())),
        Effect.as(fields.id)
      )
    }

    return { claim, finish }
  })
}) {}
