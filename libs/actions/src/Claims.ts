import { approvalRequired, Authorizer, termsOf } from "@countersign/approvals"
import { type History, Journal, retryOnConflict, VersionConflict } from "@countersign/ledger"
import { type Draft, draft, type Refusal, type Unavailable } from "@countersign/model"
import { Effect, Either } from "effect"
import { type Attempt, commandScope, priorAttempt } from "./Command.js"
import { commandFields, type Invocation } from "./Invocation.js"
import { retain, type Terminal } from "./Outcome.js"

/** A refusal is a value here, because a request that was opened must be committed though the call is refused. */
export type Claimed =
  | Readonly<{ _tag: "Claimed"; claim: Draft }>
  | Readonly<{ _tag: "Repeated"; attempt: Attempt }>
  | Readonly<{ _tag: "Refused"; error: Refusal }>

export const streamOfCommand = (commandId: string): string => `command/${commandId}`

/** Starts and finishes commands. A command's stream is its lock: only one writer can append each version. */
export class Claims extends Effect.Service<Claims>()("countersign/Claims", {
  effect: Effect.gen(function* () {
    const journal = yield* Journal
    const authorizer = yield* Authorizer

    /** Appends the preflight entry and uses up the approval in one statement, or says why the command cannot start. */
    const claim = (invocation: Invocation): Effect.Effect<Claimed, Unavailable> =>
      Effect.suspend(() => {
        const { caller, action, control } = invocation
        const stream = streamOfCommand(invocation.commandId)
        // Most commands are new, so the stream is read only when something says that this one may not be.
        let history: History = { entries: [], now: "" }
        const historyMoved = control.idempotencyKey
          ? Effect.map(journal.read(stream), (read) => {
              const moved = read.entries.length > history.entries.length
              history = read
              return moved
            })
          : Effect.succeed(false)

        return Effect.gen(function* () {
          const prior = priorAttempt(history, invocation)
          if (Either.isLeft(prior)) return { _tag: "Refused", error: prior.left } as const
          if (prior.right !== undefined) return { _tag: "Repeated", attempt: prior.right } as const

          const standing =
            action.policy &&
            (yield* authorizer.standing(
              {
                author: caller.actor,
                terms: termsOf(caller.actor, action, action.policy, invocation),
                input: invocation.input,
                reasonCode: control.reasonCode ?? null,
                assignee: null
              },
              control.approvalId ?? null
            ))
          if (standing && standing._tag !== "Granted") {
            // The approval may be gone because this very command has used it.
            if (yield* historyMoved) return yield* new VersionConflict()
            if (standing._tag === "Refused") return standing
            if (standing.change !== undefined) yield* journal.commit(standing.change)
            return { _tag: "Refused", error: approvalRequired(standing) } as const
          }

          const staged = standing ? undefined : retain(invocation, "command_input", invocation.input)
          const input = standing?.approval.command ?? staged?.reference
          const entry = draft({
            ...commandFields(invocation),
            status: "requested",
            approvalId: standing?.approval.id,
            causationActionId: standing?.approval.requestedActionId,
            idempotencyScope: control.idempotencyKey && commandScope,
            idempotencyKey: control.idempotencyKey,
            idempotencyFingerprint: invocation.fingerprint,
            mutationDetail: action.kind === "read" ? null : { commandInputRef: input?.storageRef },
            payloads: input && [input],
            event: {
              _tag: "Started",
              deadlineMillis: action.deadlineMillis,
              reasonCode: control.reasonCode ?? undefined
            },
            stream,
            streamVersion: history.entries.length + 1
          })
          yield* journal
            .commit(...(standing ? [standing.use(entry.id)] : []), {
              entries: [entry],
              writes: staged ? [staged.write] : []
            })
            .pipe(Effect.tapErrorTag("VersionConflict", () => historyMoved))
          return { _tag: "Claimed", claim: entry } as const
        }).pipe(retryOnConflict)
      })

    /** The claim's terminal entry, with its id. Committing it twice is a version conflict, never a second entry. */
    const terminalOf = (claim: Draft, { fields }: Terminal): Draft =>
      draft({
        ...claim,
        id: null,
        payloads: null,
        causationActionId: claim.id,
        streamVersion: (claim.streamVersion ?? 0) + 1,
        ...fields,
        mutationDetail: claim.mutationDetail && { ...claim.mutationDetail, ...fields.mutationDetail }
      })

    /** Appends the terminal entry, and returns its id. */
    const finish = (claim: Draft, terminal: Terminal): Effect.Effect<string, Unavailable> => {
      const entry = terminalOf(claim, terminal)
      return journal.commit({ entries: [entry], writes: terminal.writes }).pipe(
        Effect.as(entry.id),
        // Only the claim's owner finishes it, so this is our own earlier try, whose answer was lost.
        Effect.catchTag("VersionConflict", () =>
          Effect.map(journal.read(claim.stream as string), ({ entries }) => entries.at(-1)?.id ?? entry.id)
        )
      )
    }

    return { claim, finish }
  })
}) {}
