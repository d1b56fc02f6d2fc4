// Step 5 of a call: appending the outcome.
import { Deployments } from "@countersign/access"
import { returnApproval } from "@countersign/approvals"
import {
  advance,
  type Change,
  combine,
  fold,
  type History,
  idOfStream,
  Journal,
  type Loaded,
  retryOnConflict,
  streamOf,
  type VersionConflict
} from "@countersign/ledger"
import { type Entry, IdempotencyConflict, NotFound, retry, type Unavailable } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Context, Effect, Schedule } from "effect"
import { eventOf, type OpenClaim, openClaims } from "./Command.js"
import type { Claim } from "./Decide.js"
import { limitsUsedBy, recountLimits } from "./Limits.js"
import { type Outcome, outcomeEntry } from "./Outcome.js"

/** About twelve seconds in all: long enough for a database to restart. */
const untilRecorded = {
  while: (error: IdempotencyConflict | Unavailable) => error._tag === "Unavailable" && error.reason !== "Statement",
  schedule: Schedule.intersect(Schedule.exponential("50 millis"), Schedule.recurs(8))
}

const outcomeIn = (entry: Entry): Outcome["outcome"] | "resolved" | undefined => {
  const event = eventOf(entry)
  if (event._tag === "Failed") return event.noEffect ? "no_effect" : "failed"
  return ({ Started: undefined, Succeeded: "succeeded", MarkedUnknown: "unknown", Resolved: "resolved" } as const)[
    event._tag
  ]
}

export interface CommandReference {
  readonly commandId: string
  /** Needed once a command has been claimed again, or a repeated report of one claim would end the next. */
  readonly claimId?: string
}

/** From its entry alone. Without the input, a secret of it could not be found in a result. */
const claimOf = (entry: Entry, history: History): Claim => {
  const [input] = entry.payloads ?? []
  return {
    entry,
    stream: fold(openClaims, idOfStream(entry.stream as string), history),
    payloadTerms:
      input && !entry.event?.secrets
        ? {
            organizationId: entry.organizationId,
            schemaTag: input.schemaTag ?? null,
            retentionPolicy: input.retentionPolicy ?? "default",
            subjects: input.subjects ?? [],
            secretFields: []
          }
        : undefined
  }
}

type FinishError = IdempotencyConflict | NotFound | Unavailable

export class Finisher extends Effect.Service<Finisher>()("countersign/Finisher", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const { stage } = yield* Payloads
    const forRetries = Context.pick(Journal, Deployments)(yield* Effect.context<Journal | Deployments>())

    type Finished = Effect.Effect<string, IdempotencyConflict | Unavailable>

    /** `history` is given when the claim's stream may have more in it than the claim. */
    const record = (claim: Claim, outcome: Outcome, history?: History): Finished =>
      Effect.flatMap(database.inTransaction, (inTransaction) => {
        const { fields, writes } = outcomeEntry(claim, outcome, stage)
        const consequences = (overrulesOperator: boolean): Effect.Effect<Change, Unavailable> => {
          if (outcome.outcome === "no_effect")
            return Effect.provide(
              Effect.zipWith(returnApproval(claim.entry), recountLimits(claim.entry, false), combine),
              forRetries
            )
          return overrulesOperator
            ? Effect.provide(recountLimits(claim.entry, true), forRetries)
            : Effect.succeed(combine())
        }

        // Domain code can end a transaction behind our back, and a result without its claim must not be written.
        const append = (
          stream: Loaded<OpenClaim>,
          overrulesOperator = false
        ): Effect.Effect<string, VersionConflict | Unavailable> =>
          Effect.flatMap(consequences(overrulesOperator), (others) =>
            journal.commitAfter(
              inTransaction ? claim.entry.id : undefined,
              combine(advance(openClaims, stream, [fields]), others, { entries: [], writes })
            )
          ).pipe(Effect.as(fields.id))

        // The outcome may be on record already, from an earlier try of ours too. Only a success overrules an operator.
        const appendAfter = (
          read: History
        ): Effect.Effect<string, IdempotencyConflict | VersionConflict | Unavailable> => {
          const outcomes = read.entries.filter(
            (entry) => entry.causationActionId === claim.entry.id && outcomeIn(entry)
          )
          const same = outcomes.find((entry) => outcomeIn(entry) === outcome.outcome)
          const other = outcomes
            .map(outcomeIn)
            .find((earlier) => earlier !== "unknown" && (earlier !== "resolved" || outcome.outcome !== "succeeded"))
          if (same !== undefined) return Effect.succeed(same.id)
          if (other === undefined)
            return append(
              fold(openClaims, claim.stream.id, read),
              outcomes.some(({ event }) => event?.outcome === "did_not_happen")
            )
          return new IdempotencyConflict({
            message: `The outcome of entry ${claim.entry.id} is already on record as ${other}.`
          })
        }

        const recording = Effect.catchTag(
          history ? appendAfter(history) : append(claim.stream),
          "VersionConflict",
          () =>
            database.underLocks(
              limitsUsedBy(claim.entry).map(({ id }) => id),
              retryOnConflict(Effect.flatMap(journal.read(claim.entry.stream as string), appendAfter))
            )
        )
        return inTransaction ? recording : retry(recording, untilRecorded)
      })

    const byId = ({ commandId, claimId }: CommandReference, outcome: Outcome): Effect.Effect<string, FinishError> =>
      Effect.gen(function* () {
        const history = yield* journal.read(streamOf(openClaims, commandId))
        const [entry, another] = history.entries.filter(
          ({ id, event }) => event?._tag === "Started" && id === (claimId ?? id)
        )
        if (entry === undefined)
          return yield* new NotFound({ message: `There is no such claim of command ${commandId}.` })
        if (another === undefined) return yield* record(claimOf(entry, history), outcome, history)
        return yield* new IdempotencyConflict({
          message: `Command ${commandId} has several claims. Say which one this outcome is of.`
        })
      })

    /**
     * Appends a command's outcome, and returns that entry's id. It takes one statement with the claim at hand, and any
     * process can do it from the command's id. The same outcome may be given again, and another is a conflict.
     */
    const finish = (command: Claim | CommandReference, outcome: Outcome): Effect.Effect<string, FinishError> =>
      "commandId" in command ? byId(command, outcome) : record(command, outcome)

    return { finish }
  })
}) {}
