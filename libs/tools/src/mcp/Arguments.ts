import type { Control } from "@countersign/actions"
import { decoder, InvalidInput, maybe, type SelectedAction } from "@countersign/model"
import { Either, Schema } from "effect"
import type { JsonObject, ServedTool } from "../ToolSource.js"
import { hasOwnControl, isObject, objectAt, wrapsInput } from "./Schemas.js"

/** In seconds: how long a held call waits unless it says otherwise, and the most that it can ask for. */
export interface WaitLimits {
  readonly usual: number
  readonly most: number
}

/** Only the fields that mean something to this action, since a model pays for every word of every schema. */
const controlSchema = (action: SelectedAction, { usual, most }: WaitLimits): JsonObject => {
  const text = (description: string): JsonObject => ({ type: "string", description })
  const properties = {
    ...(action.confirmation === "required" && {
      confirmed: { type: "boolean", description: "Set it to true once your user has confirmed this call." }
    }),
    ...(action.kind !== "read" && {
      idempotencyKey: text("A new unique string for each command, and the same one when you retry it.")
    }),
    ...(action.policy && {
      approvalId: text("Not needed: a repeated call finds its own request."),
      waitSeconds: {
        type: "number",
        minimum: 0,
        description: `How long to wait for approval: ${usual} by default, ${most} at most.`
      }
    }),
    reasonCode: text("Why the call is made, as a short code for the record.")
  }
  const required = [
    action.confirmation === "required" ? "confirmed" : [],
    action.idempotency === "required" ? "idempotencyKey" : [],
    action.sensitive ? "reasonCode" : []
  ].flat()
  // Not in `required`: a model that has to send `confirmed` would never stop to ask.
  const needs = required.length > 0 ? `This tool needs ${required.join(" and ")}.` : "Optional."
  return { type: "object", description: `For Countersign, which records the call. ${needs}`, properties }
}

export const withControl = (schema: JsonObject, action: SelectedAction, limits: WaitLimits): JsonObject =>
  hasOwnControl(schema)
    ? schema
    : { ...schema, properties: { ...objectAt(schema, "properties"), _control: controlSchema(action, limits) } }

export interface Call {
  readonly input: unknown
  /** As it was sent. The gate checks it, and records its refusal. */
  readonly control: Control
  readonly waitSeconds: number
}

const decodeWait = decoder(
  Schema.Struct({ _control: Schema.Struct({ waitSeconds: maybe(Schema.NonNegative) }) }),
  "arguments"
)
const decodeWrapped = decoder(Schema.Struct({ input: Schema.Unknown }), "arguments")

/** Parts a call's arguments into the tool's input and what is meant for Countersign. */
export const readArguments = (
  tool: ServedTool | undefined,
  given: Readonly<Record<string, unknown>>,
  limits: WaitLimits
): Either.Either<Call, InvalidInput> =>
  Either.gen(function* () {
    if (tool?.upstream && hasOwnControl(objectAt(tool.upstream, "inputSchema"))) {
      return { input: given, control: {}, waitSeconds: limits.usual }
    }
    const { _control, ...rest } = given
    const sent = _control ?? {}
    if (!isObject(sent)) {
      return yield* Either.left(new InvalidInput({ field: "_control", message: "_control must be an object." }))
    }
    const { waitSeconds, ...control } = sent
    const wish = yield* decodeWait({ _control: { waitSeconds } })
    const wrapped = tool !== undefined && !tool.upstream && wrapsInput(tool.inputSchema)
    return {
      input: wrapped ? (yield* decodeWrapped(rest)).input : rest,
      control,
      waitSeconds: Math.min(wish._control.waitSeconds ?? limits.usual, limits.most)
    }
  })
