// Steps 2 to 4 of a call, and their repeat after a lost race. A command's stream is its lock: only one writer can
// append each version.
import {
  type Appended,
  inTraceOf,
  joining,
  Journal,
  orEachAlone,
  retryOnConflict,
  type VersionConflict
} from "@countersign/ledger"
import { currentTrace, type Unavailable } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import type { SpanContext } from "@opentelemetry/api"
import { Effect } from "effect"
import type { RunningCall } from "./Admission.js"
import { makeCheckApproved } from "./Approved.js"
import { decide, type Decision } from "./Decide.js"
import { decideInTurn } from "./InTurn.js"
import { countersOf, type Read, stateOf } from "./Load.js"

type Tried<A> = Effect.Effect<A, VersionConflict | Unavailable>

type Pending = Pick<RunningCall, "call" | "authority" | "checkRepeatable">

/** A decision that holds. `appended` has the entries of its change, with their times, and perhaps others. */
export type Committed = Decision & Readonly<{ appended?: ReadonlyArray<Appended> }>

interface Queued {
  readonly pending: Pending
  readonly trace: SpanContext | undefined
}

export class Claims extends Effect.Service<Claims>()("countersign/Claims", {
  scoped: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const { stage } = yield* Payloads
    const checkApproved = yield* makeCheckApproved

    /** One statement, or none where nothing is wanted. */
    const load = <A>({ wanted, from }: Read<A>): Effect.Effect<A | Record<string, never>, Unavailable> =>
      wanted.length === 0 ? Effect.succeed({}) : Effect.map(journal.load(wanted), from)

    /** With `onlyAsk`, a request is opened as usual, and a claim is decided and never made. */
    const tryOnce = ({ call, checkRepeatable }: Pending, first: boolean, onlyAsk = false): Tried<Committed> =>
      Effect.flatMap(load(stateOf(call, first)), (state) => {
        const decision = decide(call, state, stage)
        if (decision.change === undefined || (onlyAsk && decision._tag === "Claim")) return Effect.succeed(decision)
        const commit = Effect.map(journal.commit(decision.change), (appended) => ({ appended, ...decision }))
        if (decision._tag === "Claim" && decision.approved) {
          return Effect.flatMap(checkApproved(call, decision.approved), (refusal): Tried<Committed> =>
            refusal ? Effect.succeed({ rules: decision.rules, ...refusal }) : commit
          )
        }
        if (decision._tag !== "Hold") return commit
        return Effect.matchEffect(checkRepeatable, {
          onSuccess: () => commit,
          onFailure: (error) => Effect.succeed<Committed>({ _tag: "Refuse", error })
        })
      })

    /**
     * Callers that all retried would lose to each other again and again, at a cost that grows with the square of their
     * number. So the loser of a race over a counter waits for the counter's lock, and reads only once it has it.
     */
    const alone = (pending: Pending, counters: ReadonlyArray<string>): Effect.Effect<Committed, Unavailable> =>
      Effect.catchTag(tryOnce(pending, true), "VersionConflict", () =>
        database.underLocks(counters, retryOnConflict(tryOnce(pending, false)))
      )

    const aloneInTurn = (pending: Pending, counters = countersOf(pending)): Effect.Effect<Committed, Unavailable> =>
      database.inTurn(counters, alone(pending, counters))

    const tryTogether = (group: ReadonlyArray<Queued>, first: boolean): Tried<ReadonlyArray<Committed | undefined>> =>
      Effect.gen(function* () {
        const reads = group.map(({ pending: { call } }) => [call, stateOf(call, first)] as const)
        const snapshot = yield* journal.load(reads.flatMap(([, { wanted }]) => wanted))
        const decisions = decideInTurn(
          reads.map(([call, { from }]) => [call, from(snapshot)]),
          stage
        )
        const changes = decisions.flatMap((decision, at) =>
          decision?.change ? inTraceOf(group[at]?.trace, decision.change) : []
        )
        const appended = changes.length > 0 ? yield* journal.commit(...changes) : []
        return decisions.map((decision) => decision && { appended, ...decision })
      })

    /** Calls on the same counters would only race, so they queue, and each group of them is one read and one write. */
    const inQueue = yield* joining<Queued, Committed | undefined, Unavailable>({
      alone: ({ pending }) => aloneInTurn(pending),
      together: (take) => {
        const group = take()
        const counters = group[0] ? countersOf(group[0].pending) : []
        return tryTogether(group, true).pipe(
          Effect.catchTag("VersionConflict", () => database.underLocks(counters, tryTogether(group, false))),
          orEachAlone,
          (work) => database.inTurn(counters, work),
          database.outside
        ) as Effect.Effect<ReadonlyArray<Committed | undefined> | undefined, Unavailable>
      }
    })

    /** For a claim that commits by itself. */
    const claim = (pending: Pending): Effect.Effect<Committed, Unavailable> => {
      const counters = countersOf(pending)
      if (counters.length === 0) return alone(pending, [])
      return currentTrace.pipe(
        Effect.flatMap((trace) => inQueue({ pending, trace }, counters.join())),
        Effect.flatMap((decision) => (decision ? Effect.succeed(decision) : aloneInTurn(pending, counters)))
      )
    }

    /** For a claim in its effect's transaction, which has locked its counters. */
    const claimUnderLocks = (pending: Pending): Effect.Effect<Committed, Unavailable> => alone(pending, [])

    const ask = (pending: Pending): Effect.Effect<Committed, Unavailable> =>
      retryOnConflict(tryOnce(pending, false, true))

    return { load, claim, claimUnderLocks, ask }
  })
}) {}
