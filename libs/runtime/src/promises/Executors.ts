import type { Admission } from "@countersign/actions"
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

type Step<Given, A> = (client: pg.PoolClient, given: Given) => A | Promise<A>

const step =
  <Given, A>(code: Step<Given, A>) =>
  (given: Given): Effect.Effect<A, unknown, Database> =>
    callback<A, Database>(({ run }) => code(lendClient(run), given))

/**
 * Creates a target once per idempotency key. The claim, what `create` writes through `client` and the result commit
 * together; a repeat calls only `replay`. It refuses any action whose approval is not `never`.
 */
export const executeAdmittedCreatedTargetCommand = <A>(
  command: Commands.CreatedCommand,
  callbacks: {
    readonly create: Step<{ readonly entryId: string }, Commands.Created<A>>
    readonly replay: Step<Commands.CreatedResult, NoInfer<A>>
  }
): Promise<A> =>
  execute(
    command.admitted,
    Commands.executeAdmittedCreatedTargetCommand(command, {
      create: step(callbacks.create),
      replay: step(callbacks.replay)
    })
  )
