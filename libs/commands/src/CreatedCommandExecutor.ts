import { type Admission, type Ran, redeem, Runner } from "@countersign/actions"
import { decoder, Identifier, type Refusal, traced } from "@countersign/model"
import { Context, Effect, Layer } from "effect"
import {
  type CreatedCommandMetadata,
  type CreatedResult,
  createdTargetOf,
  referenceTo,
  resultOf
} from "./CreatedCommand.js"

export interface CreatedCommand extends CreatedCommandMetadata {
  /** From the tool's context. Identity, route, scope, input and fingerprint all come from it. */
  readonly admitted: Admission
}

export interface Created<A> {
  readonly value: A
  readonly targetId: string
}

/** Both run inside the command's transaction, and just one of them runs. */
export interface CreatedCallbacks<A, E1, R1, E2, R2> {
  /** `entryId` is the claim, for the `causationActionId` of further entries. */
  readonly create: (claim: { readonly entryId: string }) => Effect.Effect<Created<A>, E1, R1>
  /** Finds what an earlier `create` made. */
  readonly replay: (result: CreatedResult) => Effect.Effect<NoInfer<A>, E2, R2>
}

type Execute<Needs> = <A, E1, R1, E2, R2>(
  command: CreatedCommand,
  callbacks: CreatedCallbacks<A, E1, R1, E2, R2>
) => Effect.Effect<A, E1 | E2 | Refusal, R1 | R2 | Needs>

/** Runs commands whose target does not exist until they have run. */
export class CreatedCommandExecutor extends Context.Tag("countersign/CreatedCommandExecutor")<
  CreatedCommandExecutor,
  { readonly executeAdmittedCreatedTargetCommand: Execute<never> }
>() {}

const decodeTargetId = decoder(Identifier, "The targetId that create returned")

export const createdCommandExecutorLayer: Layer.Layer<CreatedCommandExecutor, never, Runner> = Layer.effect(
  CreatedCommandExecutor,
  Effect.map(Runner, (runner) => ({
    executeAdmittedCreatedTargetCommand: <A, E1, R1, E2, R2>(
      { admitted, ...metadata }: CreatedCommand,
      callbacks: CreatedCallbacks<A, E1, R1, E2, R2>
    ) =>
      Effect.gen(function* () {
        const ticket = yield* redeem(admitted)
        const { action } = ticket.invocation
        const created = yield* createdTargetOf(ticket.invocation, metadata)
        const { value, ...outcome }: Ran<A> = yield* runner.inTransaction<A, E1 | E2 | Refusal, R1 | R2>(
          ticket.invocation,
          {
            run: (claim) =>
              Effect.gen(function* () {
                const made = yield* callbacks.create({ entryId: claim.id })
                const targetId = yield* decodeTargetId(made.targetId)
                const fields = {
                  status: "succeeded",
                  targetType: action.targetType,
                  targetId,
                  mutationDetail: { commandResultRef: referenceTo(created, targetId) },
                  event: { _tag: "Succeeded" }
                } as const
                return { value: made.value, terminal: { fields, writes: [] } }
              }),
            replay: (attempt) =>
              Effect.gen(function* () {
                const result = yield* resultOf(attempt, action, created)
                return { value: yield* callbacks.replay(result), entryId: result.entry.id, replayed: true }
              })
          }
        )
        ticket.outcome = outcome
        return value
      }).pipe(traced("CreatedCommandExecutor.execute"))
  }))
)

/**
 * Creates a target once per idempotency key. The claim, the domain write and the result commit together; a repeat
 * calls only `replay`. It refuses any action whose approval is not `never`.
 */
export const executeAdmittedCreatedTargetCommand: Execute<CreatedCommandExecutor> = (command, callbacks) =>
  Effect.flatMap(CreatedCommandExecutor, (executor) => executor.executeAdmittedCreatedTargetCommand(command, callbacks))
