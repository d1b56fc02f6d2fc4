// How a command ended: from a handler's value or error to plain data, and from that to the fields of an entry.
import {
  type Draft,
  type DraftFields,
  errorText,
  isRefusal,
  limits,
  losslessJson,
  newId,
  RawJson,
  type Refusal,
  type SelectedAction,
  ToolFailed
} from "@countersign/model"
import { addSubject, type Stage, stagePayload, subjectOf } from "@countersign/payloads"
import type { Write } from "@countersign/sql"
import { Cause, Effect } from "effect"
import { callerReport, type Event, type Started, unknownActionName } from "./Command.js"
import type { Claim } from "./Decide.js"
import type { FailureOutcome, OutputCodec, Tool } from "./Tool.js"

export type Omitted = NonNullable<Extract<Event, { _tag: "Succeeded" }>["omitted"]>

export interface Success {
  readonly outcome: "succeeded"
  /** As JSON. */
  readonly result?: string | Buffer
  /** Why there is no `result`, though the handler gave one. */
  readonly omitted?: Omitted
  /** The target that the command made. A reference to it stands in for a result. */
  readonly created?: Readonly<Record<"targetType" | "targetId" | "reference", string>>
}

export interface Failure {
  readonly outcome: FailureOutcome
  readonly error: string
  /** With `unknown`: only how it ended is not known. */
  readonly ran?: boolean
}

export type Outcome = Success | Failure

export const toolFailed = (tool: string, error: unknown, replayed = false): ToolFailed =>
  new ToolFailed({
    message: `${tool} failed${replayed ? " when this command first ran, and was not run again" : ""}.`,
    detail: errorText(error).slice(0, limits.entryBytes),
    // In a span, Effect wraps an error in a proxy, which is not `===` to it and cannot reach its private fields.
    error: replayed ? undefined : Cause.originalError(error),
    replayed
  })

/** Countersign's own refusals pass through a tool's code unchanged. Whatever else goes wrong there is the tool's. */
export const refusalOrFailure = <A, R>(
  tool: string,
  effect: Effect.Effect<A, unknown, R>
): Effect.Effect<A, Refusal | ToolFailed, R> =>
  Effect.catchAllCause(effect, (cause): Effect.Effect<never, Refusal | ToolFailed> => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const error = Cause.squash(cause)
    return Effect.fail(isRefusal(error) ? error : toolFailed(tool, error))
  })

const orElse = <A>(code: () => A, otherwise: A): A => {
  try {
    return code()
  } catch {
    return otherwise
  }
}

/** What the tool says of its handler's error. A `leftNoEffect` that throws proves nothing, and a broken `outcomeOf` leaves a doubt. */
export const failureOf = (tool: Tool, { error, detail }: ToolFailed): Failure => {
  const said =
    orElse<unknown>(() => tool.outcomeOf?.(error), "unknown") ??
    (orElse(() => tool.leftNoEffect?.(error), false) === true ? "no_effect" : "failed")
  return { outcome: said === "failed" || said === "no_effect" ? said : "unknown", error: detail }
}

/** Never fails: the effect has happened, and nothing in its result may cost us the record of it. */
export const keptResult = (codec: OutputCodec, value: unknown): Effect.Effect<Success> =>
  Effect.suspend(() => codec.encode(value)).pipe(
    Effect.map((encoded): Success => {
      if (encoded === undefined) return { outcome: "succeeded" }
      const result = encoded instanceof RawJson ? encoded.bytes : (losslessJson(encoded) as string)
      return Buffer.byteLength(result) > limits.payloadBytes
        ? { outcome: "succeeded", omitted: "too_large" }
        : { outcome: "succeeded", result }
    }),
    Effect.catchAllCause(() => Effect.succeed<Success>({ outcome: "succeeded", omitted: "not_encodable" }))
  )

/** What a tool has read is not kept. */
export const successOf = ({ kind }: SelectedAction, codec: OutputCodec, value: unknown): Effect.Effect<Success> =>
  kind === "read" ? Effect.succeed({ outcome: "succeeded" }) : keptResult(codec, value)

/** What an outcome's entry adds to its claim's fields, and what is written with it. */
interface Recorded {
  readonly fields: Partial<DraftFields> & { readonly event: Event }
  readonly writes: ReadonlyArray<Write>
}

export const recordFailure = (
  { payloadTerms, input }: Pick<Claim, "payloadTerms" | "input">,
  { outcome, error, ran }: Failure,
  stage: Stage
): Recorded => {
  const kept = payloadTerms && stagePayload(stage, payloadTerms, "error", JSON.stringify(error), input)
  const event: Event =
    outcome === "unknown"
      ? { _tag: "MarkedUnknown", ...(ran && { ran }) }
      : { _tag: "Failed", ...(outcome === "no_effect" && { noEffect: true }) }
  return {
    fields: { status: outcome === "unknown" ? "expired" : "failed", payloads: kept && [kept.reference], event },
    writes: kept?.writes ?? []
  }
}

const succeeded = (
  omitted: Omitted | undefined,
  fields: Partial<DraftFields> = {},
  writes: Recorded["writes"] = []
): Recorded => ({
  fields: { status: "succeeded", ...fields, event: { _tag: "Succeeded", ...(omitted && { omitted }) } },
  writes
})

const recordSuccess = (
  { entry, payloadTerms, input }: Claim,
  { result, omitted, created }: Success,
  stage: Stage
): Recorded => {
  if (created !== undefined) {
    const { reference, ...target } = created
    // The input is about what it has just created, and must go when that is erased.
    const subject = subjectOf(target.targetType, target.targetId)
    const inputs = entry.payloads ?? []
    const payloads = inputs.map((kept) => ({ ...kept, subjects: [...(kept.subjects ?? []), subject] }))
    return succeeded(
      undefined,
      { payloads, mutationDetail: { commandResultRef: reference }, ...target },
      inputs.map((kept) => addSubject(kept, subject))
    )
  }
  if (result === undefined) return succeeded(omitted)
  if (payloadTerms === undefined) return succeeded("secret")
  const { reference, writes, masked } = stagePayload(stage, payloadTerms, "command_result", result, input)
  return succeeded(
    masked ? "secret" : undefined,
    { payloads: [reference], mutationDetail: { commandResultRef: reference.storageRef } },
    writes
  )
}

/** The entry of an outcome: its claim's fields, with how it ended. */
export const outcomeEntry = (
  claim: Claim,
  outcome: Outcome,
  stage: Stage
): Recorded & { readonly fields: DraftFields & Pick<Draft, "id"> } => {
  const { entry } = claim
  const { fields, writes } =
    outcome.outcome === "succeeded" ? recordSuccess(claim, outcome, stage) : recordFailure(claim, outcome, stage)
  const { reversal, sensitive, reasonCode }: Partial<Started> =
    outcome.outcome === "succeeded" ? (entry.event as Started) : {}
  return {
    writes,
    fields: {
      ...entry,
      payloads: null,
      causationActionId: entry.id,
      ...fields,
      id: newId(),
      ...(outcome.outcome === "unknown" && {
        actionName: unknownActionName,
        summary: `${entry.actionName} was started and got no answer, so its outcome is unknown`
      }),
      ...(entry.event?.remote !== undefined && {
        authorizationSource: callerReport,
        summary: `The caller reports ${entry.actionName} as ${"ran" in fields.event ? "run, and not how it ended" : outcome.outcome}`
      }),
      sensitiveReadDetail: sensitive && {
        reasonCode,
        disclosedFieldSet: sensitive.disclosedFields,
        decisionPolicy: sensitive.policy
      },
      mutationDetail: entry.mutationDetail && {
        ...entry.mutationDetail,
        ...fields.mutationDetail,
        ...(reversal && {
          reversalKind: reversal.kind,
          reversalCommandId: reversal.command,
          reversalCommandVersion: reversal.version
        })
      }
    }
  }
}
