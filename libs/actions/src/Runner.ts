import { streamOf } from "@countersign/ledger"
import { type Draft, type Refusal, retry, type ToolFailed, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Duration, Effect, Either, FiberSet, identity, Schedule } from "effect"
import { Claims } from "./Claims.js"
import { type Attempt, dispatches, outcomeUnknown } from "./Command.js"
import type { Assessment, Invocation } from "./Invocation.js"
import { failure, type Ran, type Terminal, toolFailed, unknown } from "./Outcome.js"
import { insideTransaction } from "./Preconditions.js"

export interface Steps<A, E, R> {
  /** For a guarded command: locks the target and evaluates its owner's policy. A replay skips it. */
  readonly assess?: Effect.Effect<Assessment, E, R>
  readonly run: (claim: Draft) => Effect.Effect<{ readonly value: A; readonly terminal: Terminal }, E, R>
  readonly replay: (attempt: Attempt) => Effect.Effect<Ran<A>, E | Refusal, R>
}

export interface DispatchSteps<A> extends Omit<Steps<A, ToolFailed, never>, "assess"> {
  readonly leftNoEffect: (failed: ToolFailed) => boolean
  readonly lostTrack: (failed: ToolFailed) => boolean
  readonly outlastsDeadline: boolean
}

const onContention = {
  while: (error: unknown) => error instanceof Unavailable && error.reason === "Contention",
  schedule: Schedule.recurs(5)
}

/** About twelve seconds in all: long enough for a database to restart. */
const untilRecorded = {
  while: (error: Unavailable) => error.reason !== "Statement",
  schedule: Schedule.intersect(Schedule.exponential("50 millis"), Schedule.recurs(8))
}

export const pastDeadline = (invocation: Invocation): ToolFailed =>
  toolFailed(invocation.action.tool, `It did not finish within its deadline of ${invocation.action.deadlineMillis} ms.`)

/** The two ways to run a command once. */
export class Runner extends Effect.Service<Runner>()("countersign/Runner", {
  scoped: Effect.gen(function* () {
    const database = yield* Database
    const claims = yield* Claims
    // Closing waits for calls, and then gives up on the handlers that have outlasted theirs.
    const handlers = yield* FiberSet.make()
    const running = yield* FiberSet.make()
    yield* Effect.addFinalizer(() => FiberSet.awaitEmpty(running))

    /** The claim, the approval's use, the domain write and the result commit together or not at all. */
    const inTransaction = <A, E, R>(
      invocation: Invocation,
      steps: Steps<A, E, R>
    ): Effect.Effect<Ran<A>, E | Refusal, R> => {
      const attempt = Effect.gen(function* () {
        const claimed = yield* claims.claim(invocation, steps.assess)
        if (claimed._tag === "Refused") return Either.left(claimed.error)
        if (claimed._tag === "Repeated") return Either.right(yield* steps.replay(claimed.attempt))
        const { value, terminal } = yield* steps.run(claimed.claim)
        const entryId = yield* claims.finish(invocation, claimed, terminal, "InTransaction")
        return Either.right({ value, entryId, replayed: false })
      })
      const transaction = invocation.control.idempotencyKey
        ? database.underLock(streamOf(dispatches, invocation.commandId), attempt)
        : database.transaction(attempt)
      // Above READ COMMITTED, the loser of a race needs a new snapshot, which only the outermost transaction can get.
      return Effect.flatMap(database.inTransaction, (nested): Effect.Effect<Ran<A>, E | Refusal, R> =>
        nested && invocation.action.policy
          ? insideTransaction()
          : Effect.flatten(nested ? transaction : retry(transaction, onContention))
      )
    }

    const dispatch = <A>(
      invocation: Invocation,
      steps: DispatchSteps<A>
    ): Effect.Effect<Ran<A>, ToolFailed | Refusal> =>
      Effect.gen(function* () {
        const claimed = yield* retry(claims.claim(invocation), onContention)
        if (claimed._tag === "Refused") return yield* claimed.error
        if (claimed._tag === "Repeated") return yield* steps.replay(claimed.attempt)

        const { claim } = claimed
        const read = invocation.action.kind === "read"
        const record = (terminal: Terminal): Effect.Effect<string, Unavailable> =>
          retry(claims.finish(invocation, claimed, terminal, "Committed"), untilRecorded)

        const { deadlineMillis } = invocation.action
        // A failure after the deadline proves nothing: it may be no more than the handler giving up.
        const handler = Effect.map(Effect.timed(Effect.either(steps.run(claim))), ([took, outcome]) =>
          Either.isLeft(outcome) && Duration.toMillis(took) >= deadlineMillis ? undefined : outcome
        )
        const unstoppable = steps.outlastsDeadline && !read ? yield* FiberSet.run(handlers, handler) : undefined
        const finished = yield* Effect.timeoutTo(unstoppable ? Effect.flatten(unstoppable.await) : handler, {
          duration: deadlineMillis,
          onSuccess: identity,
          onTimeout: () => undefined
        })
        if (finished === undefined && !read) {
          const recordLate = Effect.flatMap(unstoppable ?? Effect.succeed(undefined), (late) =>
            late && Either.isRight(late) ? Effect.ignore(record(late.right.terminal)) : Effect.void
          )
          yield* FiberSet.run(handlers, recordLate)
          return yield* outcomeUnknown(claim)
        }
        const outcome = finished ?? Either.left(pastDeadline(invocation))
        if (!read && Either.isLeft(outcome) && steps.lostTrack(outcome.left)) {
          // Unmarked, it would still be listed once its deadline has passed.
          yield* Effect.ignore(record(unknown(invocation)))
          return yield* outcomeUnknown(claim)
        }

        // A read's value is withheld until its entry is durable. An effect cannot be taken back.
        const entryId = yield* record(
          Either.isLeft(outcome)
            ? failure(invocation.keep, outcome.left, steps.leftNoEffect(outcome.left))
            : outcome.right.terminal
        ).pipe(Effect.mapError((error) => (read ? error : outcomeUnknown(claim))))
        return { value: (yield* outcome).value, entryId, replayed: false }
      })

    /**
     * The preflight commits, the effect runs, and the terminal entry follows. It runs in a fiber of its own, so that a
     * caller who gives up does not turn a known outcome into an unknown one. Closing the layer waits for it.
     */
    const outside: typeof dispatch = (invocation, steps) =>
      FiberSet.run(running, Effect.exit(Effect.interruptible(dispatch(invocation, steps)))).pipe(
        Effect.flatMap((fiber) => Effect.flatten(fiber.await)),
        Effect.flatten
      )

    return { inTransaction, outside }
  }),
  dependencies: [Claims.Default]
}) {}
