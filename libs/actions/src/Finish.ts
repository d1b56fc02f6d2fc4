// Step 5 of a call: appending the outcome.
import { Deployments } from "@countersign/access"
import { retakeApproval, returnApproval } from "@countersign/approvals"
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
  VersionConflict
} from "@countersign/ledger"
import { type Entry, IdempotencyConflict, type Refusal, retry, Unavailable } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Context, Effect, Schedule } from "effect"
import { eventOf, mayStartAgain, type OpenClaim, openClaims } from "./Command.js"
import type { Claim } from "./Decide.js"
import { limitsUsedBy, recountLimits } from "./Limits.js"
import { bareClaim } from "./LostCommand.js"
import { type Outcome, outcomeEntry } from "./Outcome.js"

/** About twelve seconds in all: long enough for a database to restart. Tries that time out are not repeated as often. */
const untilRecorded = {
  while: (error: Refusal) => error._tag === "Unavailable" && error.reason !== "Statement",
  schedule: Schedule.intersect(Schedule.exponential("50 millis"), Schedule.recurs(8)).pipe(Schedule.upTo("20 seconds"))
}

const outcomes = { Succeeded: "succeeded", MarkedUnknown: "unknown", Resolved: "resolved" } as const

export const outcomeIn = (entry: Entry): Outcome["outcome"] | "resolved" | undefined => {
  const event = eventOf(entry)
  if (event._tag === "Failed") return event.noEffect ? "no_effect" : "failed"
  if (event._tag === "Started" || event._tag === "Extended" || event._tag === "KeyImported") return undefined
  return outcomes[event._tag]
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

const claimRolledBack = (): Unavailable =>
  new Unavailable({
    reason: "Transaction",
    message: "The command's claim is gone: a handler must not roll back the transaction that it is given."
  })

const claimLost = ({ entry }: Claim): IdempotencyConflict =>
  new IdempotencyConflict({ message: `The claim, entry ${entry.id}, was lost in a failover or a restore.` })

/** Can turn an outcome down, given the command's history as it is just before that is appended. */
type Veto<E> = (history: History) => Effect.Effect<void, E>

export class Finisher extends Effect.Service<Finisher>()("countersign/Finisher", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const { stage } = yield* Payloads
    const forRetries = Context.pick(Journal, Deployments)(yield* Effect.context<Journal | Deployments>())

    type Finished<E = never> = Effect.Effect<string, E | IdempotencyConflict | Unavailable>

    /** `history` is given when the claim's stream may have more in it than the claim. */
    const record = <E extends Refusal>(
      claim: Claim,
      outcome: Outcome,
      history: History | undefined,
      veto: Veto<E>
    ): Finished<E> =>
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

        // Domain code can end a transaction behind our back, and a failover can lose a claim. A result without its claim
        // would leave the claim's version free for a second one.
        const append = (
          stream: Loaded<OpenClaim>,
          overrulesOperator = false
        ): Effect.Effect<string, VersionConflict | Unavailable> =>
          Effect.flatMap(consequences(overrulesOperator), (others) =>
            journal.commit(advance(openClaims, stream, [fields]), others, {
              entries: [],
              writes,
              follows: [claim.entry.id]
            })
          ).pipe(Effect.as(fields.id))

        /** This process may be the only one that knows of the effect, so it puts the claim back. */
        const appendWithClaim = (read: History): Finished<VersionConflict> => {
          if (inTransaction) return claimRolledBack()
          if (outcome.outcome === "no_effect" || !mayStartAgain(read)) return claimLost(claim)
          return Effect.flatMap(Effect.provide(retakeApproval(claim.entry), forRetries), (approval) => {
            const again = advance(openClaims, fold(openClaims, claim.stream.id, read), [bareClaim(claim.entry), fields])
            return Effect.as(journal.commit(again, approval, { entries: [], writes }), fields.id)
          })
        }

        // The outcome may be on record already, from an earlier try of ours too. Only a success overrules an operator.
        const appendUnlessKnown = (read: History): Finished<VersionConflict> => {
          const earlier = read.entries.filter((entry) => entry.causationActionId === claim.entry.id && outcomeIn(entry))
          const same = earlier.find((entry) => outcomeIn(entry) === outcome.outcome)
          const other = earlier
            .map(outcomeIn)
            .find((said) => said !== "unknown" && (said !== "resolved" || outcome.outcome !== "succeeded"))
          if (same !== undefined) return Effect.succeed(same.id)
          if (other === undefined)
            return append(
              fold(openClaims, claim.stream.id, read),
              earlier.some(({ event }) => event?.outcome === "did_not_happen")
            )
          return new IdempotencyConflict({
            message: `The outcome of entry ${claim.entry.id} is already on record as ${other}.`
          })
        }

        const appendAfter = (read: History): Finished<E | VersionConflict> =>
          Effect.flatMap(veto(read), () =>
            read.entries.some(({ id }) => id === claim.entry.id) ? appendUnlessKnown(read) : appendWithClaim(read)
          )

        const recording = Effect.catchIf(
          history ? appendAfter(history) : append(claim.stream),
          (error) => error instanceof VersionConflict,
          () =>
            database.underLocks(
              limitsUsedBy(claim.entry).map(({ id }) => id),
              retryOnConflict(Effect.flatMap(journal.read(claim.entry.stream as string), appendAfter))
            )
        )
        return inTransaction ? recording : retry(recording, untilRecorded)
      })

    // Both append a command's outcome, and return that entry's id. The same outcome may be given again, and another is
    // a conflict.
    return {
      /** One statement, with the claim at hand. */
      finish: (claim: Claim, outcome: Outcome): Finished => record<never>(claim, outcome, undefined, () => Effect.void),
      /** In any process, from the claim's entry and its command's history. */
      finishFound: <E extends Refusal>(entry: Entry, history: History, outcome: Outcome, veto: Veto<E>): Finished<E> =>
        record(claimOf(entry, history), outcome, history, veto)
    }
  })
}) {}
