// Step 5 of a call: appending the outcome.
import { Deployments } from "@countersign/access"
import { returnApproval } from "@countersign/approvals"
import {
  advance,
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
import { commandOf, eventOf, type OpenClaim, openClaims } from "./Command.js"
import type { Claim } from "./Decide.js"
import { type Outcome, outcomeEntry } from "./Outcome.js"

/** About twelve seconds in all: long enough for a database to restart. */
const untilRecorded = {
  while: (error: IdempotencyConflict | Unavailable) => error._tag === "Unavailable" && error.reason !== "Statement",
  schedule: Schedule.intersect(Schedule.exponential("50 millis"), Schedule.recurs(8))
}

const outcomeIn = (entry: Entry): Outcome["outcome"] | undefined => {
  const event = eventOf(entry)
  if (event._tag === "Failed") return event.noEffect ? "no_effect" : "failed"
  return event._tag === "Succeeded" ? "succeeded" : event._tag === "MarkedUnknown" ? "unknown" : undefined
}

/** The latest claim, from its entry alone. Without the input, a secret of it could not be found in a result. */
const claimIn = (history: History): Claim | undefined => {
  const entry = commandOf(history)?.claim
  if (entry === undefined) return undefined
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
        const returned =
          outcome.outcome === "no_effect"
            ? Effect.provide(returnApproval(claim.entry), forRetries)
            : Effect.succeed(combine())

        // Domain code can end a transaction behind our back, and a result without its claim must not be written.
        const append = (stream: Loaded<OpenClaim>): Effect.Effect<string, VersionConflict | Unavailable> =>
          Effect.flatMap(returned, (approval) =>
            journal.commitAfter(
              inTransaction ? claim.entry.id : undefined,
              combine(advance(openClaims, stream, [fields]), approval, { entries: [], writes })
            )
          ).pipe(Effect.as(fields.id))

        // The outcome may be on record already, from an earlier try of ours too. A result may still settle a doubt.
        const appendAfter = (
          read: History
        ): Effect.Effect<string, IdempotencyConflict | VersionConflict | Unavailable> => {
          const outcomes = read.entries.filter(
            (entry) => entry.causationActionId === claim.entry.id && outcomeIn(entry)
          )
          const same = outcomes.find((entry) => outcomeIn(entry) === outcome.outcome)
          const other = outcomes.map(outcomeIn).find((earlier) => earlier !== "unknown")
          if (same !== undefined) return Effect.succeed(same.id)
          if (other === undefined) return append(fold(openClaims, claim.stream.id, read))
          return new IdempotencyConflict({
            message: `The outcome of entry ${claim.entry.id} is already on record as ${other}.`
          })
        }

        const recording = Effect.catchTag(
          history ? appendAfter(history) : append(claim.stream),
          "VersionConflict",
          () => retryOnConflict(Effect.flatMap(journal.read(claim.entry.stream as string), appendAfter))
        )
        return inTransaction ? recording : retry(recording, untilRecorded)
      })

    /**
     * Appends a command's outcome, and returns that entry's id. It takes one statement with the claim at hand, and any
     * process can do it from the command's id. The same outcome may be given again, and another is a conflict.
     */
    const finish = (
      command: Claim | string,
      outcome: Outcome
    ): Effect.Effect<string, IdempotencyConflict | NotFound | Unavailable> =>
      typeof command !== "string"
        ? record(command, outcome)
        : Effect.flatMap(
            journal.read(streamOf(openClaims, command)),
            (history): Effect.Effect<string, IdempotencyConflict | NotFound | Unavailable> => {
              const claim = claimIn(history)
              return claim
                ? record(claim, outcome, history)
                : new NotFound({ message: `There is no command ${command}.` })
            }
          )

    return { finish }
  })
}) {}
