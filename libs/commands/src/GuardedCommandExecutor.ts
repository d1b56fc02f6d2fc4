import {
  type Admission,
  type Causation,
  type CommandResult,
  replay,
  Runner,
  runningCall,
  successOf
} from "@countersign/actions"
import { canonicalJson, type Refusal, snapshotJson, type ToolFailed, traced } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Context, Effect, Layer } from "effect"
import { applyEvaluation, checkGuardable, type Evaluation } from "./GuardedCommand.js"

/** All of them run inside the command's transaction, and a replay runs none. */
export interface GuardedCallbacks<State, A, E1, R1, E2, R2, E3, R3> {
  /**
   * Reads the target and locks it, with `select … for update`. An approval is bound to what this returns, which must
   * be JSON: put in everything that the approver relies on, and nothing that changes by itself.
   */
  readonly lock: Effect.Effect<State, E1, R1>
  /** The owner's policy. A conditional policy needs it. */
  readonly evaluate?: ((state: State) => Evaluation | Effect.Effect<Evaluation, E2, R2>) | undefined
  /**
   * The domain change. Its value is kept for replays by the tool's `output` schema, so return it from the handler.
   *
   * It must only write to this database. The transaction is run again after a deadlock or a serialization failure, so a
   * call to an outside service could happen twice. Give that a tool of its own with `effect: "external"`.
   */
  readonly execute: (state: State, causation: Causation) => Effect.Effect<A, E3, R3>
}

type Execute<Needs> = <State, A, E1, R1, E3, R3, E2 = never, R2 = never>(
  command: { readonly admitted: Admission },
  callbacks: GuardedCallbacks<State, A, E1, R1, E2, R2, E3, R3>
) => Effect.Effect<A, E1 | E2 | E3 | Refusal | ToolFailed, R1 | R2 | R3 | Needs>

/** Runs commands whose approval depends on, and is bound to, the state of their target. */
export class GuardedCommandExecutor extends Context.Tag("countersign/GuardedCommandExecutor")<
  GuardedCommandExecutor,
  { readonly executeGuardedCommand: Execute<never> }
>() {}

const make = Effect.gen(function* () {
  const database = yield* Database
  const payloads = yield* Payloads
  const runner = yield* Runner

  const executeGuardedCommand = <State, A, E1, R1, E3, R3, E2, R2>(
    { admitted }: { readonly admitted: Admission },
    { lock, evaluate, execute }: GuardedCallbacks<State, A, E1, R1, E2, R2, E3, R3>
  ): Effect.Effect<A, E1 | E2 | E3 | Refusal | ToolFailed, R1 | R2 | R3> =>
    Effect.gen(function* () {
      const running = yield* runningCall(admitted)
      const { call, output } = running
      const { action, caller, targetType, targetId } = call
      yield* checkGuardable(call, evaluate !== undefined)

      // Both phases are this one transaction. Without an approval for the state that it finds, it ends in a request.
      let state: State
      return yield* runner.inTransaction<A, E1 | E2 | E3 | Refusal | ToolFailed, R1 | R2 | R3>(running, {
        assess: Effect.gen(function* () {
          // Guarded commands on one target take turns even if `lock` has no row to lock.
          yield* database.lock(canonicalJson(["target", caller.actor.organizationId, targetType, targetId]))
          state = yield* lock
          const targetState = yield* snapshotJson(state, { name: "The target's state" })
          if (evaluate === undefined) return { targetState, risk: action.risk }
          const answer = evaluate(state)
          return {
            targetState,
            ...(yield* applyEvaluation(call, Effect.isEffect(answer) ? yield* answer : answer))
          }
        }),
        run: ({ id: entryId, approvalId }) =>
          Effect.flatMap(execute(state, { entryId, approvalId }), (value) =>
            Effect.map(successOf(action, output, value), (outcome) => [value, outcome])
          ),
        replay: (command) => replay(payloads, output, command) as Effect.Effect<CommandResult<A>, Refusal | ToolFailed>
      })
    }).pipe(traced("GuardedCommandExecutor.execute"))

  return { executeGuardedCommand }
})

export const guardedCommandExecutorLayer: Layer.Layer<GuardedCommandExecutor, never, Database | Payloads | Runner> =
  Layer.effect(GuardedCommandExecutor, make)

/**
 * The first call locks and reads the target, evaluates the policy, and opens a request that is bound to that state.
 * Once it is approved, the same call runs `execute`, unless the state has changed: then a new request supersedes it.
 */
export const executeGuardedCommand: Execute<GuardedCommandExecutor> = (command, callbacks) =>
  Effect.flatMap(GuardedCommandExecutor, (executor) => executor.executeGuardedCommand(command, callbacks))
