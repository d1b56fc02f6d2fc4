import { staff } from "@countersign/access"
import { defineTool, implementation, redeem, type Ticket, type Tool, type ToolDefinition } from "@countersign/actions"
import { Effect, Schema } from "effect"

/** What a coordinator lists to let a worker under an exclusive scope use the staff tools. */
const staffPackage = "countersign"

interface Call extends Pick<Ticket, "context" | "invocation"> {
  /** The caller's own. No staff tool takes one as input. */
  readonly organizationId: string
}

interface Definition<Input, Encoded, Output, R> extends Pick<
  ToolDefinition<Input, Encoded, Output, Output, R>,
  "name" | "description" | "action" | "input"
> {
  readonly scope: string
  readonly output: Schema.Schema<Output>
  readonly run: (input: Input, call: Call) => Effect.Effect<NoInfer<Output>, unknown, R>
}

export const staffTool = <Input, Encoded, Output, R>({
  scope,
  run,
  action,
  ...definition
}: Definition<Input, Encoded, Output, R>): Tool<Encoded, Output, R> => {
  const tool = defineTool({
    ...definition,
    scopes: [scope],
    actorTypes: [staff],
    action: { ...action, package: staffPackage },
    handler: (input, { admitted, actor }) =>
      Effect.flatMap(redeem(admitted), (ticket) => run(input, { ...ticket, organizationId: actor.organizationId }))
  })
  return { ...tool, [implementation]: { ...tool[implementation], ownRefusals: true } }
}

/** Text that says what it is for. The service that receives it checks it. */
export const text = (description: string): Schema.Schema<string> => Schema.String.annotations({ description })
