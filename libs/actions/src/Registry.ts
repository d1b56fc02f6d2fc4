import {
  ActionPolicyRequired,
  type Caller,
  checkJson,
  commandFingerprint,
  decoder,
  derivedId,
  fingerprintJson,
  Identifier,
  InvalidInput,
  isRefusal,
  type Json,
  newId,
  NotFound,
  type Refusal,
  type SelectedAction,
  snapshotJson,
  type ToolFailed
} from "@countersign/model"
import { checkedKeeperFor, type PayloadsService } from "@countersign/payloads"
import { Cause, Effect } from "effect"
import type { Graph, Selection } from "./Graph.js"
import { Control, type Invocation } from "./Invocation.js"
import { toolFailed } from "./Outcome.js"
import { unauthorized, unenforceable } from "./Preconditions.js"
import { implementation, type Tool } from "./Tool.js"

/** Runs a tool's own code with the services that the configuration provides. */
export type Provide = <A>(code: () => Effect.Effect<A, unknown, unknown>) => Effect.Effect<A, unknown>

export interface Admitted {
  readonly invocation: Invocation
  /** For the handler. Decoded afresh from the snapshot, so it holds just what the fingerprint and the approver see. */
  readonly input: unknown
}

export const lookUp = (
  graph: Graph,
  wanted: Tool | string
): Effect.Effect<Selection, NotFound | ActionPolicyRequired> => {
  const selection = graph.get(typeof wanted === "string" ? wanted : wanted.name)
  if (typeof wanted === "string") {
    return selection
      ? Effect.succeed(selection)
      : new NotFound({ message: `There is no tool ${wanted.slice(0, 128)}.` })
  }
  const message = `This definition of ${wanted.name} is not selected. Add it to the configuration's tools.`
  return selection?.tool === wanted
    ? Effect.succeed(selection)
    : new ActionPolicyRequired({ reason: "NotSelected", message })
}

/** Countersign's own refusals pass through a tool's code unchanged. Whatever else goes wrong there is the tool's. */
export const refusalOrFailure =
  (tool: string) =>
  <A, R>(effect: Effect.Effect<A, unknown, R>): Effect.Effect<A, Refusal | ToolFailed, R> =>
    Effect.catchAllCause(effect, (cause): Effect.Effect<never, Refusal | ToolFailed> => {
      if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
      const error = Cause.squash(cause)
      return Effect.fail(isRefusal(error) ? error : toolFailed(tool, error))
    })

const decodeControl = decoder(Control, "control")
const decodeTarget = decoder(Identifier, "The target's id")

const targetOf = (
  { tool }: Selection,
  { actor }: Caller,
  input: unknown,
  provide: Provide
): Effect.Effect<string, unknown> => {
  const { commandTargetField: field, createdTarget } = tool.action
  const { resolveTarget } = tool[implementation]
  if (createdTarget) return Effect.succeed("")
  if (resolveTarget)
    return Effect.flatMap(
      provide(() => resolveTarget(input as never, actor)),
      decodeTarget
    )
  if (field === undefined) return Effect.succeed(actor.organizationId)
  const value: unknown = Object(input)[field]
  return Effect.mapError(
    decodeTarget(Number.isSafeInteger(value) ? String(value) : value),
    (error) =>
      new InvalidInput({ field, message: error.message.replace("The target's id", `${field}, the target's id,`) })
  )
}

/** Until a created target exists, the command stands in for it: by its content, so that an approval holds under any key. */
const subjectOf = (
  action: SelectedAction,
  targetId: string,
  command: string
): Pick<Invocation, "targetType" | "targetId" | "commandFingerprint" | "fingerprint"> => {
  const { createdTarget, targetType, risk, capabilityId, capabilityVersion, approval } = action
  if (createdTarget === null) return { targetType, targetId, commandFingerprint: command, fingerprint: command }
  return {
    targetType: createdTarget.commandTargetType,
    targetId: derivedId(command),
    commandFingerprint: command,
    fingerprint: fingerprintJson({ command, createdTarget, risk, capabilityId, capabilityVersion, approval })
  }
}

/** Turns a call into an invocation: checks the caller, parses the input, and derives target and fingerprint. */
export const admit = (
  selection: Selection,
  caller: Caller,
  raw: unknown,
  rawControl: unknown,
  provide: Provide,
  payloads: PayloadsService
): Effect.Effect<Admitted, Refusal | ToolFailed> =>
  Effect.gen(function* () {
    const { tool, action } = selection
    const refusal = unauthorized(action, caller) ?? unenforceable(action)
    if (refusal !== undefined) return yield* refusal

    const given = yield* decodeControl(rawControl)
    const { input: codec, deriveKey } = tool[implementation]
    const { parsed, encoded } = yield* codec.parse(yield* checkJson(raw, { name: "input", refuseProtoKey: true }))
    const snapshot = yield* snapshotJson(encoded, { name: "input" })
    const targetId = yield* targetOf(selection, caller, parsed, provide)

    const input = yield* codec.decode(JSON.parse(snapshot) as Json)
    if ((yield* targetOf(selection, caller, input, provide)) !== targetId) {
      const message = `${action.tool} resolved two different targets for one input, so nothing was run.`
      return yield* new ActionPolicyRequired({ reason: "TargetChanged", message })
    }

    const key = deriveKey ? yield* provide(() => deriveKey(input as never, caller.actor)) : given.idempotencyKey
    // A read is safe to repeat and its result is not kept, so its key would have nothing to replay.
    const idempotencyKey = action.kind === "read" ? null : key
    const target = subjectOf(action, targetId, commandFingerprint(action, targetId, JSON.parse(snapshot) as Json))
    const command = { organizationId: caller.actor.organizationId, action, target, input: snapshot }
    const invocation = {
      ...target,
      keep: yield* checkedKeeperFor(payloads, command),
      caller,
      action,
      control: { ...given, idempotencyKey },
      input: snapshot,
      risk: action.risk,
      commandId: derivedId(caller.actor.organizationId, idempotencyKey ?? [newId()])
    }
    return { invocation, input }
  }).pipe(refusalOrFailure(selection.tool.name))
