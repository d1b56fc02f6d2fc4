import { type Admission, type Causation, Runner, runningCall } from "@countersign/actions"
import { ApprovalService } from "@countersign/approvals"
import { decoder, Identifier, type Refusal, traced } from "@countersign/model"
import { Context, Effect, Either, Layer } from "effect"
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

/**
 * Both run inside the command's transaction, and just one of them runs. It is run again after a deadlock or a
 * serialization failure, so neither may call an outside service. Give that a tool of its own with `effect: "external"`.
 */
export interface CreatedCallbacks<A, E1, R1, E2, R2> {
  readonly create: (causation: Causation) => Effect.Effect<Created<A>, E1, R1>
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
  {
    readonly executeAdmittedCreatedTargetCommand: Execute<never>
    readonly executeApprovedCreatedTargetCommand: Execute<never>
  }
>() {}

const decodeTargetId = decoder(Identifier, "The targetId that create returned")

const make = Effect.gen(function* () {
  const runner = yield* Runner
  const approvals = yield* ApprovalService

  const executor =
    (approval: "never" | "required"): Execute<never> =>
    <A, E1, R1, E2, R2>({ admitted, ...metadata }: CreatedCommand, callbacks: CreatedCallbacks<A, E1, R1, E2, R2>) =>
      Effect.gen(function* () {
        const running = yield* runningCall(admitted)
        const { action } = running.call
        const created = yield* createdTargetOf(running.call, metadata, approval)
        return yield* runner.inTransaction<A, E1 | E2 | Refusal, R1 | R2>(running, {
          run: (claim) =>
            Effect.flatMap(callbacks.create({ entryId: claim.id, approvalId: claim.approvalId }), (made) =>
              Either.map(decodeTargetId(made.targetId), (targetId) => {
                const target = { targetType: action.targetType, targetId, reference: referenceTo(created, targetId) }
                return [made.value, { outcome: "succeeded", created: target }] as const
              })
            ),
          replay: (command) =>
            Effect.gen(function* () {
              const { approvalId, organizationId } = command.claim
              const used = approvalId
                ? yield* Effect.catchTag(approvals.get(approvalId, { organizationId }), "NotFound", () =>
                    Effect.succeed(undefined)
                  )
                : undefined
              const result = yield* resultOf(command, action, created, used)
              return { value: yield* callbacks.replay(result), entryId: result.entry.id, replayed: true }
            })
        })
      }).pipe(traced("CreatedCommandExecutor.execute"))

  return {
    executeAdmittedCreatedTargetCommand: executor("never"),
    executeApprovedCreatedTargetCommand: executor("required")
  }
})

export const createdCommandExecutorLayer: Layer.Layer<CreatedCommandExecutor, never, Runner | ApprovalService> =
  Layer.effect(CreatedCommandExecutor, make)

/**
 * Creates a target once per idempotency key. The claim, the domain write and the result commit together; a repeat
 * calls only `replay`. It refuses any action whose approval is not `never`.
 */
export const executeAdmittedCreatedTargetCommand: Execute<CreatedCommandExecutor> = (command, callbacks) =>
  Effect.flatMap(CreatedCommandExecutor, (executor) => executor.executeAdmittedCreatedTargetCommand(command, callbacks))

/**
 * The same for an action with `approval: "required"`. The approval is used up in the claim's transaction, and a
 * replay checks that it was this claim that used it.
 */
export const executeApprovedCreatedTargetCommand: Execute<CreatedCommandExecutor> = (command, callbacks) =>
  Effect.flatMap(CreatedCommandExecutor, (executor) => executor.executeApprovedCreatedTargetCommand(command, callbacks))
