import type { Tool } from "@countersign/actions"
import * as Commands from "@countersign/commands"
import type { Database } from "@countersign/sql"
import { type Effect, Record } from "effect"
import { callback } from "./Bridge.js"
import { lendClient } from "./LentClient.js"
import type { ToolContext, Where } from "./Tool.js"

type Context<Effects extends Where> = Omit<ToolContext<Effects>, Exclude<keyof ToolContext, "signal">>

type Step<Effects extends Where, A> = (request: Commands.ReversalRequest, context: Context<Effects>) => A | Promise<A>

export interface ReversalCommand<Effects extends Where = "external"> {
  readonly execute: Step<Effects, unknown>
  /** Looks at the target afterwards, and says how far the action is really undone. Only this is recorded. */
  readonly attest: Step<Effects, Commands.Attestation>
}

interface Definition<Effects extends Where> extends Commands.ReversalProviderDeclaration {
  readonly action?: NonNullable<Commands.ReversalProviderDeclaration["action"]> & { readonly effect?: Effects }
  /** By the name that actions give in `reversal.command`. */
  readonly commands: Readonly<Record<string, ReversalCommand<NoInfer<Effects>>>>
}

const step =
  <Effects extends Where, A>(code: Step<Effects, A>) =>
  (request: Commands.ReversalRequest): Effect.Effect<A, unknown, Database> =>
    callback<A, Database>(({ run, signal }) =>
      code(request, { signal, client: lendClient(run) } as Context<"database"> & Context<Effects>)
    )

/**
 * A tool that reverses the actions whose `reversal.command` it knows. With `effect: "database"`, its commands get a
 * `client` in the transaction that records the reversal.
 */
export const defineReversalProvider = <Effects extends Where = "external">({
  commands,
  ...declaration
}: Definition<Effects>): Tool<{ readonly entryId: string }, Commands.Reversal, never> => {
  const tool = Commands.defineReversalProvider({
    ...declaration,
    commands: Record.map(commands, ({ execute, attest }) => ({ execute: step(execute), attest: step(attest) }))
  })
  // The gate runs every tool with the core services, so no configuration has to provide them.
  return tool as Tool<{ readonly entryId: string }, Commands.Reversal, never>
}
