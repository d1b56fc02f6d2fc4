import {
  type DraftFields,
  errorText,
  formatBytes,
  limits,
  NotFound,
  type Refusal,
  ToolFailed
} from "@countersign/model"
import { type Keep, type PayloadsService, whyNotWhole } from "@countersign/payloads"
import type { Write } from "@countersign/sql"
import { Cause, Effect } from "effect"
import { type Attempt, type Event, eventOf, unfinished } from "./Command.js"
import type { Invocation } from "./Invocation.js"
import type { OutputCodec } from "./Tool.js"

/** What a terminal entry adds to its claim. */
export interface Terminal {
  readonly fields: Partial<DraftFields> & { readonly event: Event }
  readonly writes: ReadonlyArray<Write>
}

export const toolFailed = (tool: string, error: unknown, replayed = false): ToolFailed =>
  new ToolFailed({
    message: `${tool} failed${replayed ? " when this command first ran, and was not run again" : ""}.`,
    detail: errorText(error).slice(0, limits.entryBytes),
    // In a span, Effect wraps an error in a proxy, which is not `===` to it and cannot reach its private fields.
    error: replayed ? undefined : Cause.originalError(error),
    replayed
  })

export const failure = (keep: Keep, { detail }: Pick<ToolFailed, "detail">, noEffect = false): Terminal => {
  const { reference, writes } = keep("error", JSON.stringify(detail))
  return {
    fields: { status: "failed", payloads: [reference], event: { _tag: "Failed", ...(noEffect && { noEffect }) } },
    writes
  }
}

/** Says at once what the worker would say after the deadline, so that an operator need not wait for it. */
export const unknown = ({ action }: Invocation): Terminal => ({
  fields: {
    actionName: "countersign.command.outcome_unknown",
    status: "expired",
    summary: `${action.name} was dispatched and got no answer, so its outcome is unknown`,
    event: { _tag: "MarkedUnknown" }
  },
  writes: []
})

const succeeded = (omitted: Extract<Event, { _tag: "Succeeded" }>["omitted"]): Terminal => ({
  fields: { status: "succeeded", event: { _tag: "Succeeded", ...(omitted && { omitted }) } },
  writes: []
})

/** Never fails: the effect has happened, and nothing in its result may cost us the record of it. */
export const success = (invocation: Invocation, codec: OutputCodec, value: unknown): Effect.Effect<Terminal> => {
  const { kind, sensitive } = invocation.action
  const plain = succeeded(undefined)
  if (kind === "read") {
    const sensitiveReadDetail = sensitive && {
      reasonCode: invocation.control.reasonCode,
      disclosedFieldSet: sensitive.disclosedFields,
      decisionPolicy: sensitive.policy
    }
    return Effect.succeed({ ...plain, fields: { ...plain.fields, sensitiveReadDetail } })
  }
  return Effect.suspend(() => codec.encode(value)).pipe(
    Effect.map((encoded): Terminal => {
      if (encoded === undefined) return plain
      // JSON.stringify escapes NUL and lone surrogates, so both are kept.
      const json = JSON.stringify(encoded)
      if (Buffer.byteLength(json) > limits.payloadBytes) return succeeded("too_large")
      const { reference, writes, masked } = invocation.keep("command_result", json)
      const { fields } = masked ? succeeded("secret") : plain
      const mutationDetail = { commandResultRef: reference.storageRef }
      return { fields: { ...fields, payloads: [reference], mutationDetail }, writes }
    }),
    Effect.catchAllCause(() => Effect.succeed(succeeded("not_encodable")))
  )
}

const omissions = {
  too_large: `was larger than the limit of ${formatBytes(limits.payloadBytes)}`,
  not_encodable: "could not be encoded",
  secret: "held secrets, which are never kept",
  ...whyNotWhole
} as const

export interface Ran<A> {
  readonly value: A
  /** The terminal entry. */
  readonly entryId: string
  readonly replayed: boolean
}

/** The value or the failure that an earlier attempt came to. */
export const recall = (
  payloads: PayloadsService,
  codec: OutputCodec,
  attempt: Attempt
): Effect.Effect<Ran<unknown>, ToolFailed | Refusal> =>
  Effect.gen(function* () {
    const { claim, result, resolution } = attempt
    const gone = (why: string): NotFound =>
      new NotFound({
        message: `${claim.actionName} succeeded (entry ${(result ?? resolution)?.id}) and will not run again, but its result ${why}.`
      })
    if (result === undefined)
      return yield* resolution ? gone("was lost: an operator confirmed that it took effect") : unfinished(attempt)
    const event = eventOf(result)
    const [reference] = result.payloads ?? []
    const retained = reference
      ? yield* payloads.read(result.organizationId, reference)
      : ({ _tag: "Found", value: undefined } as const)
    if (event._tag !== "Succeeded") {
      const detail = retained._tag === "Found" ? retained.value : `The error's text ${omissions[retained._tag]}.`
      return yield* toolFailed(result.routeOrToolName ?? result.actionName, detail, true)
    }
    if (event.omitted) return yield* gone(omissions[event.omitted])
    if (retained._tag !== "Found") return yield* gone(omissions[retained._tag])
    const value = yield* Effect.mapError(codec.decode(retained.value), () =>
      gone("no longer fits the tool's output schema")
    )
    return { value, entryId: result.id, replayed: true }
  })
