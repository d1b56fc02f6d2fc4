// The two ways to run a command once, between its claim and its outcome.
import { streamOf } from "@countersign/ledger"
import { type Draft, type Refusal, retry, type ToolFailed, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Cause, Deferred, Effect, Exit, Fiber, Schedule } from "effect"
import type { RunningCall } from "./Admission.js"
import { type Assessment, mayBeHeld } from "./Call.js"
import { Claims } from "./Claims.js"
import { type Command, openClaims, outcomeUnknown } from "./Command.js"
import { pastDeadline } from "./Deadline.js"
import { type Claim, decideRepeat, type Decision } from "./Decide.js"
import { Finisher } from "./Finish.js"
import { countersOf, stateOf } from "./Load.js"
import { failureOf, type Outcome, type Success } from "./Outcome.js"
import { insideTransaction } from "./Preconditions.js"
import type { CommandResult } from "./Replay.js"
import { implementation, type Tool } from "./Tool.js"

export interface Steps<A, E, R> {
  /** For a guarded command: locks the target and evaluates its owner's policy. A replay skips it. */
  readonly assess?: Effect.Effect<Assessment, E, R>
  readonly run: (claim: Draft) => Effect.Effect<readonly [value: A, outcome: Success], E, R>
  readonly replay: (command: Command) => Effect.Effect<CommandResult<A>, E | Refusal, R>
}

type Answer<A> = Effect.Effect<CommandResult<A>, ToolFailed | Refusal>

const onContention = {
  while: (error: unknown) => error instanceof Unavailable && error.reason === "Contention",
  schedule: Schedule.recurs(5)
}

const note = (running: RunningCall, decision: Decision): void => {
  running.rules = decision.rules
  running.approvedInput = decision._tag === "Refuse" ? decision.approvedInput : undefined
}

export class Runner extends Effect.Service<Runner>()("countersign/Runner", {
  scoped: Effect.gen(function* () {
    const database = yield* Database
    const claims = yield* Claims
    const { finish } = yield* Finisher

    const assessAndClaim = <E, R>(
      running: RunningCall,
      assess: Effect.Effect<Assessment, E, R>
    ): Effect.Effect<Decision, E | Unavailable, R> =>
      Effect.flatMap(assess, (assessment) => {
        const assessed = { ...running, call: { ...running.call, ...assessment } }
        return Effect.zipRight(database.lock(...countersOf(assessed)), claims.claimUnderLocks(assessed))
      })

    /** The claim, the approval's use, the domain write and the result commit together or not at all. */
    const inTransaction = <A, E, R>(running: RunningCall, steps: Steps<A, E, R>): Effect.Effect<A, E | Refusal, R> => {
      const { call } = running
      const { idempotencyKey } = call.control
      const command = idempotencyKey ? [streamOf(openClaims, call.commandId)] : []
      const counters = countersOf(running)
      let nested = false
      let done: RunningCall["result"]
      // A refusal is a value here, because a request that was opened must be committed though the call is refused.
      const work = Effect.gen(function* () {
        // A finished command has changed its own target, and must be replayed without looking at it.
        const repeat =
          steps.assess && idempotencyKey && decideRepeat(call, (yield* claims.load(stateOf(call, false))).history)
        const decision =
          repeat || (yield* steps.assess ? assessAndClaim(running, steps.assess) : claims.claimUnderLocks(running))
        note(running, decision)
        if (decision._tag === "Replay") return Exit.succeed(yield* steps.replay(decision.command))
        // Its request would go with the caller's transaction, which the refusal is about to roll back.
        if (decision._tag === "Hold" && nested) return yield* insideTransaction()
        if (decision._tag !== "Claim") return Exit.fail(decision.error)
        const [value, outcome] = yield* steps.run((running.claim = decision.claim.entry))
        done = { entryId: yield* finish(decision.claim, outcome), replayed: false }
        return Exit.succeed({ value, ...done })
      })
      // The deadline can interrupt a handler whose COMMIT is on its way, and its caller must still hear of that.
      const onCommit = (error: Unavailable | undefined): void => {
        if (done && error?.reason === "ConnectionLost") running.doubt = error
        else if (done && error === undefined && !nested) running.result = done
        done = undefined
      }
      // The transaction keeps its counters from others until it ends in any case. A target is locked before them.
      const locks = steps.assess ? [command] : [command, counters]
      const transaction = database.forCall({ locks, deadline: running.deadline, onCommit }, work)
      return Effect.gen(function* () {
        nested = yield* database.inTransaction
        if (nested && call.action.policy !== null && mayBeHeld(call)) return yield* insideTransaction()
        // Above READ COMMITTED, the loser of a race needs a new snapshot, which only the outermost transaction can get.
        const { value, ...result } = yield* yield* nested
          ? transaction
          : database.inTurn([...command, ...counters], retry(transaction, onContention))
        running.result = result
        return value
      })
    }

    /** Each outside effect's fiber, with its caller's answer. */
    const fibers = new Map<Fiber.RuntimeFiber<unknown>, Effect.Effect<unknown>>()
    // Closing waits for the answers, and then gives up on the handlers that have outlasted theirs.
    yield* Effect.addFinalizer(() =>
      Effect.whileLoop({
        while: () => fibers.size > 0,
        body: () =>
          Effect.forEach([...fibers], ([fiber, answered]) => Effect.zipRight(answered, Fiber.interrupt(fiber)), {
            concurrency: "unbounded"
          }),
        step: () => {}
      })
    )

    /** `giveUp` answers the caller while a handler that cannot be stopped goes on. Its success is still recorded. */
    const runClaimed = <A>(
      tool: Tool,
      { call }: RunningCall,
      claim: Claim,
      steps: Steps<A, ToolFailed, never>,
      giveUp: () => void
    ): Answer<A> =>
      Effect.withFiberRuntime((fiber) => {
        const { kind, deadlineMillis } = call.action
        const read = kind === "read"
        const started = performance.now()
        let late = false
        const timer = setTimeout(() => {
          late = true
          if (tool[implementation].outlastsDeadline && !read) giveUp()
          else fiber.unsafeInterruptAsFork(fiber.id())
        }, deadlineMillis)
        // A read's value is withheld until its entry is durable. An effect cannot be taken back.
        const record = (outcome: Outcome): Effect.Effect<string, Refusal> =>
          Effect.mapError(finish(claim, outcome), (error) => (read ? error : outcomeUnknown(claim.entry)))

        return Effect.flatMap(Effect.exit(Effect.interruptible(steps.run(claim.entry))), (exit): Answer<A> => {
          clearTimeout(timer)
          if (Exit.isSuccess(exit)) {
            const [value, outcome] = exit.value
            return Effect.map(record(outcome), (entryId) => ({ value, entryId, replayed: false }))
          }
          late ||= performance.now() - started >= deadlineMillis
          // A failure after the deadline proves nothing: it may be no more than the handler giving up.
          if (late && !read) return outcomeUnknown(claim.entry)
          const error = late ? pastDeadline(call) : (Cause.squash(exit.cause) as ToolFailed)
          const failure = failureOf(tool, error)
          return Effect.zipRight(
            record(failure),
            Effect.fail(failure.outcome === "unknown" ? outcomeUnknown(claim.entry) : error)
          )
        })
      })

    /**
     * The claim commits, the effect runs, and the outcome follows. It runs in a fiber of its own, so that a caller who
     * gives up does not turn a known outcome into an unknown one.
     */
    const outside = <A>(tool: Tool, running: RunningCall, steps: Steps<A, ToolFailed, never>): Answer<A> =>
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          const answer = yield* Deferred.make<CommandResult<A>, ToolFailed | Refusal>()
          const work = Effect.flatMap(retry(claims.claim(running), onContention), (decision): Answer<A> => {
            note(running, decision)
            if (decision._tag === "Replay") return steps.replay(decision.command)
            if (decision._tag !== "Claim") return Effect.fail(decision.error)
            const giveUp = (): void => Deferred.unsafeDone(answer, Exit.fail(outcomeUnknown(decision.claim.entry)))
            return runClaimed(tool, running, decision.claim, steps, giveUp)
          })
          const fiber = yield* Effect.forkDaemon(Effect.intoDeferred(work, answer))
          fibers.set(fiber, Effect.exit(answer))
          fiber.addObserver(() => fibers.delete(fiber))
          return yield* restore(Deferred.await(answer))
        })
      )

    return { inTransaction, outside }
  })
}) {}
