import { actionNameOf, type Operation, operations, staff } from "@countersign/access"
import { type Control, defineTool, implementation, type Tool, type ToolDefinition } from "@countersign/actions"
import type { RequestContext, SelectedAction } from "@countersign/model"
import { Context, Effect, Schema } from "effect"

/** What a coordinator lists to let a worker under an exclusive scope use the staff tools. */
const staffPackage = "countersign"

interface Call {
  readonly context: RequestContext
  readonly control: Control
}

/** What an operation's owner needs of a call, and the gate gives to no handler. */
export class CurrentCall extends Context.Tag("countersign/CurrentStaffCall")<CurrentCall, Call>() {}

export interface StaffTool<R> {
  readonly operation: Operation
  /** It declares no scope, actor type or confirmation, so that the gate leaves them to the operation's owner. */
  readonly tool: Tool<unknown, unknown, R>
  /** What the owner will ask for, in the terms in which a client is told of any tool. */
  readonly asks: Pick<SelectedAction, "scopes" | "actorTypes" | "confirmation">
}

interface Definition<Input, Encoded, Output, R> extends Pick<
  ToolDefinition<Input, Encoded, Output, Output, R>,
  "name" | "description" | "input"
> {
  readonly operation: Operation
  readonly action: Omit<ToolDefinition<Input, Encoded, Output, Output, R>["action"], "name">
  readonly output: Schema.Schema<Output>
  readonly run: (input: Input, call: Call) => Effect.Effect<NoInfer<Output>, unknown, R>
}

export const staffTool = <Input, Encoded, Output, R>({
  operation,
  run,
  action: { confirmation = "never", ...action },
  ...definition
}: Definition<Input, Encoded, Output, R>): StaffTool<R> => {
  const tool = defineTool({
    ...definition,
    action: { ...action, name: actionNameOf(operation), package: staffPackage },
    handler: (input) => Effect.flatMap(Effect.serviceOptional(CurrentCall), (call) => run(input, call))
  })
  return {
    operation,
    tool: { ...tool, [implementation]: { ...tool[implementation], ownRefusals: true } },
    asks: { scopes: operations[operation].anyOf, actorTypes: [staff], confirmation }
  }
}

/** Text that says what it is for. The service that receives it checks it. */
export const text = (description: string): Schema.Schema<string> => Schema.String.annotations({ description })
