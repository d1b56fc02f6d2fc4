// Running a prepared call's handler, in the way that its action declares.
import { Journal, streamOf } from "@countersign/ledger"
import { ActionPolicyRequired, type Refusal, ToolFailed } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Cause, Effect } from "effect"
import { type RunningCall, withAdmission } from "./Admission.js"
import { isUnrecorded } from "./Call.js"
import { Claims } from "./Claims.js"
import { openClaims } from "./Command.js"
import { pastDeadline, withDeadline } from "./Deadline.js"
import { stopped } from "./Decide.js"
import { authorityOf } from "./Load.js"
import { refusalOrFailure, successOf, toolFailed } from "./Outcome.js"
import { incomplete } from "./Preconditions.js"
import { handlerInputOf, type Provide } from "./Prepare.js"
import { replay } from "./Replay.js"
import { Runner, type Steps } from "./Runner.js"
import { implementation, type Tool } from "./Tool.js"

export interface ToolResult<Output> {
  readonly value: Output
  /** The entry that records the outcome. Null for a read with `ledger: "none"`. */
  readonly entryId: string | null
  /** True when the command had already run, and this is its first outcome. */
  readonly replayed: boolean
}

export type CallError = Refusal | ToolFailed

export type Answer = Effect.Effect<ToolResult<unknown>, CallError>

export interface Prepared extends RunningCall {
  readonly tool: Tool
  readonly handlerInput: unknown
}

export const makeHandling = (
  provide: Provide
): Effect.Effect<(prepared: Prepared) => Answer, never, Journal | Payloads | Claims | Runner> =>
  Effect.gen(function* () {
    const [journal, payloads, claims, runner] = yield* Effect.all([Journal, Payloads, Claims, Runner])

    const handle = (prepared: Prepared, entryId: string | null): Effect.Effect<unknown, unknown> => {
      const { caller, targetId, commandId } = prepared.call
      return withAdmission(prepared, (admitted) =>
        provide(() =>
          prepared.tool[implementation].handler(prepared.handlerInput as never, {
            actor: { ...caller.actor },
            targetId,
            entryId,
            commandId,
            admitted
          })
        )
      )
    }

    /** A handler can fail after its executor has committed. Its caller must not take that for nothing having happened. */
    const afterExecutor = ({ call, result, doubt }: Prepared, error: CallError): Effect.Effect<never, CallError> =>
      Effect.gen(function* () {
        if (doubt !== undefined) return yield* doubt
        if (result === undefined) return yield* Effect.fail(error)
        const { entries } = yield* journal.read(streamOf(openClaims, call.commandId))
        if (!entries.some(({ id }) => id === result.entryId)) return yield* Effect.fail(error)
        const { tool } = call.action
        const { detail, error: cause } = error._tag === "ToolFailed" ? error : toolFailed(tool, error)
        const message = `${tool} took effect (entry ${result.entryId}), and its handler failed afterwards. Do not send it again as a new command.`
        return yield* new ToolFailed({ message, detail, error: cause, replayed: false, entryId: result.entryId })
      })

    const withResult = ({ tool, result, doubt }: Prepared, value: unknown): Answer => {
      if (doubt !== undefined) return doubt
      if (result !== undefined) return Effect.succeed({ value, ...result })
      const message = `${tool.name} is handler-enforced, but its handler returned without completing an executor. Its result is withheld.`
      return new ActionPolicyRequired({ reason: "NotEnforced", message })
    }

    /** The handler's executor applies the policy and writes the entries. Doing it here too would gate it twice. */
    const byHandler = (prepared: Prepared): Answer =>
      Effect.matchEffect(withDeadline(prepared, refusalOrFailure(prepared.tool.name, handle(prepared, null))), {
        onFailure: (error) => afterExecutor(prepared, error),
        onSuccess: (value) => withResult(prepared, value)
      })

    const byGate = (prepared: Prepared): Answer => {
      const { tool, call, output } = prepared
      // Even a refusal from within is this tool's failure: a nested APPROVAL_REQUIRED must not pass for our own.
      const run = (entryId: string | null): Effect.Effect<unknown, ToolFailed> =>
        Effect.catchAllCause(handle(prepared, entryId), (cause) => toolFailed(tool.name, Cause.squash(cause)))
      if (isUnrecorded(call)) {
        // With no entry it spends nothing, but a budget that has run out stops it like any other call.
        return claims.load(authorityOf(call.caller, call.caller.delegation?.id)).pipe(
          Effect.flatMap(
            (authority): Effect.Effect<unknown, CallError> =>
              stopped(call, authority) ?? withDeadline(prepared, run(null))
          ),
          Effect.map((value) => ({ value, entryId: null, replayed: false }))
        )
      }
      const steps: Steps<unknown, ToolFailed, never> = {
        run: (claim) =>
          Effect.flatMap(run(claim.id), (value) =>
            Effect.map(successOf(call.action, output, value), (outcome) => [value, outcome])
          ),
        replay: (command) => replay(payloads, output, command)
      }
      if (call.action.effect === "external") return runner.outside(tool, prepared, steps)
      const inTime = runner.inTransaction(prepared, {
        ...steps,
        run: (claim) => withDeadline(prepared, steps.run(claim))
      })
      return Effect.matchEffect(inTime, {
        // A handler that was blocked or suspended is not interrupted. It is its transaction that has been ended.
        onFailure: (error): Answer =>
          error._tag === "Unavailable" && !prepared.doubt && prepared.deadline.millisLeft() < 0
            ? pastDeadline(call)
            : error,
        onSuccess: (value) => withResult(prepared, value)
      })
    }

    return (prepared: Prepared): Answer => {
      const { tool, call } = prepared
      const once = (): Answer => (call.action.enforcement === "handler" ? byHandler(prepared) : byGate(prepared))
      // It starts over, since a handler that enforces its own policy has had its input before any approval is known.
      const asApproved = (error: CallError): Answer => {
        const input = prepared.approvedInput
        if (input === undefined) return Effect.fail(error)
        return Effect.flatMap(refusalOrFailure(tool.name, handlerInputOf(tool, input)), (handlerInput) => {
          Object.assign(prepared, { call: { ...call, input }, handlerInput })
          return once()
        })
      }
      const enforce = (): Answer => Effect.catchAll(once(), asApproved)
      const { ready } = tool[implementation]
      return incomplete(call) ?? (ready ? Effect.flatMap(ready(), enforce) : enforce())
    }
  })
