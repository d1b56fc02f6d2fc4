import type { SelectedAction } from "@countersign/model"
import type { Tool, ToolAnnotations } from "@modelcontextprotocol/server"
import type { ServedTool } from "../ToolSource.js"
import { type WaitLimits, withControl } from "./Arguments.js"
import { argumentsSchema, objectAt, resultSchema } from "./Schemas.js"

const annotationsOf = ({ kind, idempotency, effect }: SelectedAction): ToolAnnotations => ({
  readOnlyHint: kind === "read",
  destructiveHint: kind !== "read" && kind !== "create",
  idempotentHint: kind === "read" || idempotency === "required",
  openWorldHint: kind !== "read" && effect === "external"
})

const notices: Readonly<Record<SelectedAction["approval"], string>> = {
  never: "",
  required: "\n\nIt needs a person's approval. The first call asks for it; repeat the call once it is given.",
  conditional:
    "\n\nIt may need a person's approval. If so, the first call asks for it; repeat the call once it is given."
}

/** A tool as `tools/list` has it. */
export const listed = (tool: ServedTool, limits: WaitLimits): Tool => {
  const { name, description, inputSchema, outputSchema, action, upstream } = tool
  const definition = upstream
    ? { ...upstream, name, inputSchema: withControl(objectAt(upstream, "inputSchema"), action, limits) }
    : {
        name,
        description: description + notices[action.approval],
        inputSchema: withControl(argumentsSchema(inputSchema), action, limits),
        ...(outputSchema && { outputSchema: resultSchema(outputSchema) }),
        annotations: annotationsOf(action)
      }
  return definition as Tool
}
