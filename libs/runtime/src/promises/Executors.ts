import type { Admission, Causation } from "@countersign/actions"
import * as Commands from "@countersign/commands"
import { ActionPolicyRequired } from "@countersign/model"
import type { Database } from "@countersign/sql"
import type { Effect } from "effect"
import type pg from "pg"
import type { CoreServices } from "../Services.js"
import { callback, type Run } from "./Bridge.js"
import { lendClient } from "./LentClient.js"

const handlers = new WeakMap<Admission, Run<CoreServices>>()

export const allowExecutors = (admitted: Admission, run: Run<CoreServices>): void => void handlers.set(admitted, run)

/** Runs an executor as part of the tool call that was admitted, and so under its deadline. */
const execute = <A>(admitted: Admission, executor: Effect.Effect<A, unknown, CoreServices>): Promise<A> => {
  const message = "An executor needs the `admitted` value from the context of an async handler."
  return (
    handlers.get(admitted)?.(executor) ?? Promise.reject(new ActionPolicyRequired({ reason: "NotAdmitted", message }))
  )
}

type Step<Given extends ReadonlyArray<unknown>, A> = (client: pg.PoolClient, ...given: Given) => A | Promise<A>

const step =
  <Given extends ReadonlyArray<unknown>, A>(code: Step<Given, A>) =>
  (...given: Given): Effect.Effect<A, unknown, Database> =>
    callback<A, Database>(({ run }) => code(lendClient(run), ...given))

type ExecuteCreated = <A>(
  command: Commands.CreatedCommand,
  callbacks: {
    /** It may be run again after a deadlock, so it must only write through `client`, and call no outside service. */
    readonly create: Step<[causation: Causation], Commands.Created<A>>
    readonly replay: Step<[result: Commands.CreatedResult], NoInfer<A>>
  }
) => Promise<A>

const creating =
  (executor: typeof Commands.executeAdmittedCreatedTargetCommand): ExecuteCreated =>
  (command, { create, replay }) =>
    execute(command.admitted, executor(command, { create: step(create), replay: step(replay) }))

/**
 * Creates a target once per idempotency key. The claim, what `create` writes through `client` and the result commit
 * together; a repeat calls only `replay`. It refuses any action whose approval is not `never`.
 */
export const executeAdmittedCreatedTargetCommand: ExecuteCreated = creating(
  Commands.executeAdmittedCreatedTargetCommand
)

/** The same for an action with `approval: "required"`. The approval is used up in the claim's transaction. */
export const executeApprovedCreatedTargetCommand: ExecuteCreated = creating(
  Commands.executeApprovedCreatedTargetCommand
)

/**
 * The first call locks and reads the target, evaluates the policy, and opens a request that is bound to that state.
 * Once it is approved, the same call runs `execute`, unless the state has changed: then a new request supersedes it.
 * Every callback's `client` is in the command's transaction, and a replay runs none of them.
 */
export const executeGuardedCommand = <State, A>(
  command: { readonly admitted: Admission },
  {
    lock,
    evaluate,
    execute: change
  }: {
    /** Reads the target with `select … for update`. An approval is bound to what this returns, which must be JSON. */
    readonly lock: Step<[], State>
    /** The owner's policy. A conditional policy needs it. */
    readonly evaluate?: Step<[state: NoInfer<State>], Commands.Evaluation> | undefined
    /**
     * The domain change. Its value is what a replay returns, so return it from the handler.
     *
     * It must only write through `client`. The transaction is run again after a deadlock or a serialization failure, so a
     * call to an outside service could happen twice. Give that a tool of its own with `effect: "external"`.
     */
    readonly execute: Step<[state: NoInfer<State>, causation: Causation], A>
  }
): Promise<A> =>
  execute(
    command.admitted,
    Commands.executeGuardedCommand(command, {
      lock: step(lock)(),
      evaluate: evaluate && step(evaluate),
      execute: step(change)
    })
  )
