// Steps 2 to 4 of a call, and their repeat after a lost race. A command's stream is its lock: only one writer can
// append each version.
import { inTraceOf, joining, Journal, orEachAlone, retryOnConflict, type VersionConflict } from "@countersign/ledger"
import { currentTrace, type Unavailable } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import type { SpanContext } from "@opentelemetry/api"
import { Effect } from "effect"
import type { Call } from "./Call.js"
import { decide, decideInTurn, type Decision } from "./Decide.js"
import { type Authority, countersOf, type Read, type State, stateOf } from "./Load.js"

type Tried<A> = Effect.Effect<A, VersionConflict | Unavailable>

interface Queued {
  readonly call: Call
  readonly counters: ReadonlyArray<string>
  readonly trace: SpanContext | undefined
}

export class Claims extends Effect.Service<Claims>()("countersign/Claims", {
  scoped: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const { stage } = yield* Payloads

    /** One statement, or none where nothing is wanted. */
    const load = <A>({ wanted, from }: Read<A>): Effect.Effect<A | Record<string, never>, Unavailable> =>
      wanted.length === 0 ? Effect.succeed({}) : Effect.map(journal.load(wanted), from)

    const commit = (call: Call, state: State): Tried<Decision> => {
      const decision = decide(call, state, stage)
      return decision.change ? Effect.as(journal.commit(decision.change), decision) : Effect.succeed(decision)
    }

    const tryOnce = (call: Call, first: boolean): Tried<Decision> =>
      Effect.flatMap(load(stateOf(call, first)), (state) => commit(call, state))

    /**
     * Callers that all retried would lose to each other again and again, at a cost that grows with the square of their
     * number. So the loser of a race over a counter waits for the counter's lock, and reads only once it has it.
     */
    const underLocks = <A, E>(
      counters: ReadonlyArray<string>,
      work: Effect.Effect<A, E>
    ): Effect.Effect<A, E | Unavailable> =>
      counters.length === 0 ? work : database.transaction(Effect.zipRight(database.lock(...counters), work))

    const settle = (
      call: Call,
      counters: ReadonlyArray<string>,
      firstTry: Tried<Decision>
    ): Effect.Effect<Decision, Unavailable> =>
      Effect.catchTag(firstTry, "VersionConflict", () => underLocks(counters, retryOnConflict(tryOnce(call, false))))

    const alone = ({ call, counters }: Queued): Effect.Effect<Decision, Unavailable> =>
      settle(call, counters, tryOnce(call, true))

    const tryTogether = (group: ReadonlyArray<Queued>): Tried<ReadonlyArray<Decision | undefined>> =>
      Effect.gen(function* () {
        const reads = group.map(({ call }) => [call, stateOf(call, false)] as const)
        const snapshot = yield* journal.load(reads.flatMap(([, { wanted }]) => wanted))
        const decisions = decideInTurn(
          reads.map(([call, { from }]) => [call, from(snapshot)]),
          stage
        )
        const changes = decisions.flatMap((decision, at) =>
          decision?.change ? inTraceOf(group[at]?.trace, decision.change) : []
        )
        if (changes.length > 0) yield* journal.commit(...changes)
        return decisions
      })

    /** Calls on the same counters would only race, so they queue, and each group of them is one read and one write. */
    const inQueue = yield* joining<Queued, Decision | undefined, Unavailable>({
      alone,
      together: (take) => {
        const group = take()
        return tryTogether(group).pipe(
          Effect.catchTag("VersionConflict", () => underLocks(group[0]?.counters ?? [], tryTogether(group))),
          orEachAlone,
          database.outside
        ) as Effect.Effect<ReadonlyArray<Decision | undefined> | undefined, Unavailable>
      }
    })

    /** For a claim that commits by itself. `current`: nothing has been waited for since `authority` was read. */
    const claim = (call: Call, authority: Authority, current: boolean): Effect.Effect<Decision, Unavailable> => {
      const counters = countersOf(authority)
      if (counters.length === 0) {
        const known = current && call.action.policy === null
        return settle(call, counters, known ? Effect.suspend(() => commit(call, authority)) : tryOnce(call, true))
      }
      return Effect.flatMap(currentTrace, (trace) => {
        const queued = { call, counters, trace }
        return Effect.flatMap(inQueue(queued, counters.join()), (decision) =>
          decision ? Effect.succeed(decision) : alone(queued)
        )
      })
    }

    /** For a claim in its effect's transaction, which keeps its counters from others until it ends in any case. */
    const claimInTransaction = (call: Call, authority: Authority): Effect.Effect<Decision, Unavailable> => {
      const counters = countersOf(authority)
      const claiming = settle(call, [], tryOnce(call, true))
      return counters.length === 0 ? claiming : Effect.zipRight(database.lock(...counters), claiming)
    }

    return { load, claim, claimInTransaction }
  })
}) {}
