import {
  type ActionDeclaration,
  inputCodec,
  makeTool,
  outputCodec,
  runningCall,
  type Tool,
  type ToolContext,
  type ToolDeclaration
} from "@countersign/actions"
import { LedgerStore } from "@countersign/ledger"
import { type Actor, decoder, type Entry, EntryId, errorText, type Json, maybe, Summary } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Cause, Data, Effect, Schema } from "effect"
import { alreadyReversed, notReversible, type Reversal, ReversalOutcome, unrecordable } from "./Reversal.js"
import { ReversalStore } from "./ReversalStore.js"

/** The action to undo. */
export interface ReversalRequest {
  /** The entry of its outcome, whose `mutationDetail` names the reversal command and its version. */
  readonly original: Entry
  /** Its encoded input and result. Undefined where one was not kept. */
  readonly input: Json | undefined
  readonly result: Json | undefined
  readonly actor: Actor
  /** The same for every try of this command. Pass it on to an outside service that takes an idempotency key. */
  readonly commandId: string
}

const Attestation = Schema.Struct({
  outcome: ReversalOutcome,
  /** What shows it, such as a credit note's number. It stays in the ledger for good. */
  evidence: maybe(Summary)
})
export type Attestation = typeof Attestation.Type

export interface ReversalCommand<R> {
  readonly execute: (request: ReversalRequest) => Effect.Effect<unknown, unknown, R>
  /** Looks at the target afterwards, and says how far the action is really undone. Only this is recorded. */
  readonly attest: (request: ReversalRequest) => Effect.Effect<Attestation, unknown, R>
}

export interface ReversalProviderDeclaration extends Pick<
  ToolDeclaration,
  "scopes" | "actorTypes" | "leftNoEffect" | "outcomeOf"
> {
  /** Of the tool. The default is `reverse_action`. */
  readonly name?: string
  /** The policy for reversing. By default its name is `action.reverse`, and it needs approval. */
  readonly action?: Partial<
    Pick<
      ActionDeclaration,
      | "name"
      | "version"
      | "package"
      | "risk"
      | "approval"
      | "policy"
      | "confirmation"
      | "effect"
      | "deadline"
      | "capability"
    >
  >
}

export interface ReversalProviderDefinition<R> extends ReversalProviderDeclaration {
  /** By the name that actions give in `reversal.command`. */
  readonly commands: Readonly<Record<string, ReversalCommand<R>>>
}

const Input = Schema.Struct({ entryId: EntryId })
const decodeAttestation = decoder(Attestation, "The attestation")

/** A failure on either side of `execute`, where the provider's own `leftNoEffect` has no say. */
class StepFailed extends Data.TaggedError("StepFailed")<{ message: string; cause: unknown; executed: boolean }> {}

const failingAs = (
  executed: boolean,
  words: string
): (<A, E, R>(step: Effect.Effect<A, E, R>) => Effect.Effect<A, StepFailed, R>) =>
  Effect.catchAllCause((failure) => {
    const cause = Cause.squash(failure)
    return new StepFailed({ message: `${words}: ${errorText(cause)}`, cause, executed })
  })

const contentsOf = (entry: Entry, kind: string): Effect.Effect<Json | undefined, unknown, Payloads> =>
  Effect.gen(function* () {
    const reference = entry.payloads?.find(({ payloadKind }) => payloadKind === kind)
    const retained = reference && (yield* (yield* Payloads).read(entry.organizationId, reference))
    return retained?._tag === "Found" ? retained.value : undefined
  })

/**
 * A tool that reverses the actions whose `reversal.command` it knows. Like any tool, it exists only once a
 * configuration selects it, and goes through the gate.
 */
export const defineReversalProvider = <R = never>({
  name = "reverse_action",
  action,
  commands,
  leftNoEffect,
  outcomeOf,
  ...declaration
}: ReversalProviderDefinition<R>): Tool<{ readonly entryId: string }, Reversal, R> => {
  const find = Effect.fnUntraced(function* (entryId: string, { organizationId }: Actor) {
    const { original, stream, attestedFailures } = yield* (yield* ReversalStore).load(entryId, { organizationId })
    const refusal = unrecordable(original, undefined)
    if (refusal !== undefined) return yield* refusal
    // Anyone who may record can write an entry that names a reversal command, so only the gate's own are believed.
    const id = original.event?._tag === "Succeeded" ? original.mutationDetail?.reversalCommandId : undefined
    const command = id && Object.hasOwn(commands, id) ? commands[id] : undefined
    if (command === undefined)
      return yield* notReversible(original, `its action declares no reversal that ${name} can run`)
    // After a partial reversal, what is left to do takes a person.
    const done = stream.state?.outcome === "failed" ? undefined : stream.state
    return { original, command, done, attestedFailures }
  })

  /**
   * One key for each attempt on an entry, so that two callers cannot both reverse it. Our own success replays. Only an
   * attested failure frees the next key: one recorded by hand says nothing of an attempt that may still be running.
   */
  const deriveKey = Effect.fnUntraced(function* ({ entryId }: typeof Input.Type, actor: Actor) {
    const { done, attestedFailures } = yield* find(entryId, actor)
    if (done !== undefined && done.attestedBy !== name) return yield* alreadyReversed(done)
    return `countersign.reversal/${entryId}/${attestedFailures}`
  })

  const prepare = Effect.fnUntraced(function* (entryId: string, { actor, commandId, admitted }: ToolContext) {
    const { caller } = (yield* runningCall(admitted)).call
    const { original, command, done } = yield* find(entryId, actor)
    if (done !== undefined) return yield* alreadyReversed(done)
    const claim = yield* (yield* LedgerStore).get(original.causationActionId ?? "", {
      organizationId: actor.organizationId
    })
    const request = {
      original,
      input: yield* contentsOf(claim, "command_input"),
      result: yield* contentsOf(original, "command_result"),
      actor,
      commandId
    }
    return { caller, command, request }
  })

  const handler = Effect.fnUntraced(function* ({ entryId }: typeof Input.Type, context: ToolContext) {
    const { caller, command, request } = yield* prepare(entryId, context).pipe(
      failingAs(false, "The reversal did not start")
    )
    yield* command.execute(request)
    return yield* Effect.gen(function* () {
      const { outcome, evidence } = yield* decodeAttestation(yield* command.attest(request))
      return yield* (yield* ReversalStore).record(entryId, caller, {
        outcome,
        comment: evidence || null,
        attestedBy: name,
        attemptActionId: context.entryId
      })
    }).pipe(failingAs(true, "The reversal was executed, but its outcome could not be attested and recorded"))
  })

  const retryable = (error: unknown): boolean =>
    error instanceof StepFailed ? !error.executed : (leftNoEffect?.(error) ?? false)

  const tool = makeTool<{ readonly entryId: string }, Reversal, R | ReversalStore | LedgerStore | Payloads>(
    {
      ...declaration,
      ...((leftNoEffect || action?.effect !== "database") && { leftNoEffect: retryable }),
      ...(outcomeOf && { outcomeOf: (error) => (error instanceof StepFailed ? undefined : outcomeOf(error)) }),
      name,
      description: "Reverses the action that a ledger entry records, and reports how far that succeeded.",
      action: {
        name: "action.reverse",
        approval: "required",
        ...action,
        targetType: "ledger_entry",
        commandTargetField: "entryId"
      }
    },
    { input: inputCodec(Input), output: outputCodec(undefined), resolveTarget: undefined, deriveKey, handler }
  )
  // The gate runs every tool with the core services, so no configuration has to provide them.
  return tool as Tool<{ readonly entryId: string }, Reversal, R>
}
