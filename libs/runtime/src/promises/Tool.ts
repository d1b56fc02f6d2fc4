import type * as Actions from "@countersign/actions"
import { makeTool, outputCodec, runningCall, secretsInJsonSchema } from "@countersign/actions"
import { type Actor, formatPath, InvalidConfig, InvalidInput } from "@countersign/model"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec"
import { Effect, Option } from "effect"
import type pg from "pg"
import type { CoreServices } from "../Services.js"
import { callback } from "./Bridge.js"
import { allowExecutors } from "./Executors.js"
import { lendClient } from "./LentClient.js"

export type Where = "database" | "external"

interface ToolContextBase extends Actions.ToolContext {
  /** Aborted at the action's deadline. */
  readonly signal: AbortSignal
}

interface DatabaseToolContext extends ToolContextBase {
  /** Queries in the transaction that records the action. It is void once the handler has ended. */
  readonly client: pg.PoolClient
}

export type ToolContext<Effects extends Where = "external"> = Effects extends "database"
  ? DatabaseToolContext
  : ToolContextBase

export interface ToolDefinition<Given, Input, Output, Effects extends Where = "external"> extends Omit<
  Actions.ToolDeclaration,
  "action"
> {
  readonly action: Actions.ActionDeclaration<Actions.TargetField<NoInfer<Input>>, NoInfer<Input>> & {
    readonly effect?: Effects
  }
  /** Any Standard Schema. Its output must be JSON: that is what is fingerprinted, approved and handled. */
  readonly input: StandardSchemaV1<Given, Input>
  /** For a target that no single field names. It must give the same answer every time. */
  readonly resolveTarget?: (input: NoInfer<Input>, actor: Actor) => string | Promise<string>
  /** A replay returns its result as JSON holds it. */
  readonly handler: (input: NoInfer<Input>, context: ToolContext<NoInfer<Effects>>) => Output | Promise<Output>
}

const invalid = ([issue]: ReadonlyArray<StandardSchemaV1.Issue>): InvalidInput => {
  const path = Array.from(issue?.path ?? [], (segment) => (typeof segment === "object" ? segment.key : segment))
  const field = formatPath(path) || "input"
  return new InvalidInput({ field, message: `${field}: ${issue?.message.slice(0, 512) ?? "is not valid"}` })
}

const jsonSchemaOf = (
  schema: StandardSchemaV1,
  libraryOptions?: Record<string, unknown>
): ReturnType<Actions.ToJsonSchema> =>
  Option.getOrUndefined(
    Option.liftThrowable(() =>
      (schema as unknown as StandardJSONSchemaV1)["~standard"].jsonSchema.input({
        target: "draft-2020-12",
        libraryOptions
      })
    )()
  ) as ReturnType<Actions.ToJsonSchema>

const inputCodec = (schema: StandardSchemaV1): Actions.InputCodec => ({
  jsonSchema: () => jsonSchemaOf(schema),
  // Zod otherwise gives no JSON Schema at all for one member that it cannot describe, and every mark would be lost.
  secretFields: () => secretsInJsonSchema(jsonSchemaOf(schema, { unrepresentable: "any" })),
  parse: (raw) =>
    Effect.flatMap(Effect.orDie(callback(() => schema["~standard"].validate(raw))), (result) =>
      result.issues ? invalid(result.issues) : Effect.succeed(result.value)
    ),
  // A Standard Schema cannot encode, and validating its output again would apply its transformations twice.
  decode: Effect.succeed
})

/** Declares a tool with an async handler. It can be called once a configuration selects it. */
export const defineTool = <Given, Input, Output, Effects extends Where = "external">(
  definition: ToolDefinition<Given, Input, Output, Effects>
): Actions.Tool<Given, Output, never> => {
  const { input, resolveTarget, handler, ...declaration } = definition
  if (!input?.["~standard"]) {
    const remedy = "Give a Zod or Valibot schema, or wrap an Effect one in Schema.standardSchemaV1."
    throw new InvalidConfig({ message: `Tool ${definition.name}: input is not a Standard Schema. ${remedy}` })
  }
  const tool = makeTool<Given, Output, CoreServices>(declaration, {
    input: inputCodec(input),
    output: outputCodec(undefined),
    resolveTarget: resolveTarget && ((parsed, actor) => callback(() => resolveTarget(parsed, actor))),
    outlastsDeadline: true,
    handler: (parsed, context) =>
      Effect.flatMap(runningCall(context.admitted), ({ call }) =>
        callback<Output, CoreServices>(
          (given) => {
            allowExecutors(context.admitted, given.run)
            const lent = {
              client: lendClient(given.run),
              ...context,
              get signal() {
                return given.signal
              }
            }
            return handler(parsed, lent as ToolContext<Effects>)
          },
          // Timers can fire a little early, and a handler that gives up must not pass for one that failed in time.
          call.action.deadlineMillis + 5
        )
      )
  })
  // The gate runs every tool with the core services, so no configuration has to provide them.
  return tool as Actions.Tool<Given, Output, never>
}
