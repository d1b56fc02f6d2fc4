import { Callers, Journal, streamOf } from "@countersign/ledger"
import {
  ActionPolicyRequired,
  admitCaller,
  annotate,
  type Caller,
  isRefusal,
  type Refusal,
  type RequestContext,
  type SelectedAction,
  ToolFailed,
  traced
} from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Cause, Context, Effect, Option, Scope, Tracer } from "effect"
import { issue, revoke, type Ticket } from "./Admission.js"
import { labelsOf, timeCall } from "./CallMetrics.js"
import { dispatches } from "./Command.js"
import type { Graph } from "./Graph.js"
import type { Control, Invocation } from "./Invocation.js"
import { recall, success, toolFailed } from "./Outcome.js"
import { incomplete, insideTransaction, unauthorized, unenforceable } from "./Preconditions.js"
import { type Progress, recordOf } from "./Refusals.js"
import { admit, type Admitted, lookUp, type Provide, refusalOrFailure } from "./Registry.js"
import { Restraints } from "./Restraints.js"
import { type DispatchSteps, pastDeadline, Runner } from "./Runner.js"
import { implementation, type Tool } from "./Tool.js"

export interface ToolResult<Output> {
  readonly value: Output
  /** The entry that records the outcome. Null for a read with `ledger: "none"`. */
  readonly entryId: string | null
  /** True when the command had already run, and this is its first outcome. */
  readonly replayed: boolean
}

export type CallError = Refusal | ToolFailed

export interface GateService {
  /** Admits, holds, runs once and records one call. A tool may be given by its name. */
  readonly call: <Input = unknown, Output = unknown>(
    context: RequestContext,
    tool: Tool<Input, Output> | string,
    input: NoInfer<Input>,
    control?: Control
  ) => Effect.Effect<ToolResult<Output>, CallError>
  /** The selected action graph. */
  readonly actions: ReadonlyArray<SelectedAction>
}

/** The one way in to a tool. It knows no transport. */
export class ToolActionPolicyGate extends Context.Tag("countersign/ToolActionPolicyGate")<
  ToolActionPolicyGate,
  GateService
>() {}

export interface GateInternals extends GateService {
  readonly graph: Graph
  /** The names of the tools that this caller could call now. */
  readonly usable: (context: RequestContext) => Effect.Effect<ReadonlyArray<string>, Refusal>
  /** Admits a call as `call` would, and neither runs nor records it. */
  readonly rehearse: (context: RequestContext, tool: string, input: unknown) => Effect.Effect<Invocation, CallError>
}

/** The same gate, with what the transports need of it. */
export class Gate extends Context.Tag("countersign/Gate")<Gate, GateInternals>() {}

const unwrapped =
  (tool: Tool) =>
  (failed: CallError): CallError =>
    tool[implementation].ownRefusals && failed._tag === "ToolFailed" && isRefusal(failed.error) ? failed.error : failed

/** Tools' code runs with the services in the context of this effect. */
export const makeGate = (
  graph: Graph
): Effect.Effect<GateInternals, never, Database | Journal | Callers | Payloads | Restraints | Runner> =>
  Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const callers = yield* Callers
    const payloads = yield* Payloads
    const restraints = yield* Restraints
    const runner = yield* Runner
    const services = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<never>())
    const provide: Provide = (code) => Effect.provide(Effect.suspend(code), services as Context.Context<unknown>)

    const handle = (
      tool: Tool,
      { input }: Admitted,
      ticket: Ticket,
      entryId: string | null
    ): Effect.Effect<unknown, unknown> => {
      const { caller, targetId, commandId } = ticket.invocation
      return Effect.acquireUseRelease(
        Effect.sync(() => issue(ticket)),
        (admitted) =>
          provide(() =>
            tool[implementation].handler(input as never, {
              actor: { ...caller.actor },
              targetId,
              entryId,
              commandId,
              admitted
            })
          ),
        (admitted) => Effect.sync(() => revoke(admitted))
      )
    }

    const withDeadline = ({
      invocation
    }: Admitted): (<A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E | ToolFailed>) =>
      Effect.timeoutFail({ duration: invocation.action.deadlineMillis, onTimeout: () => pastDeadline(invocation) })

    /** A handler can fail after its executor has committed. Its caller must not take that for nothing having happened. */
    const withOutcome = ({ invocation, outcome }: Ticket, error: CallError): Effect.Effect<never, CallError> =>
      Effect.gen(function* () {
        if (outcome === undefined) return yield* Effect.fail(error)
        const { entries } = yield* journal.read(streamOf(dispatches, invocation.commandId))
        if (!entries.some(({ id }) => id === outcome.entryId)) return yield* Effect.fail(error)
        const { tool } = invocation.action
        const { detail, error: cause } = error._tag === "ToolFailed" ? error : toolFailed(tool, error)
        const message = `${tool} took effect (entry ${outcome.entryId}), and its handler failed afterwards. Do not send it again as a new command.`
        return yield* new ToolFailed({ message, detail, error: cause, replayed: false, entryId: outcome.entryId })
      })

    /** The handler's executor applies the policy and writes the entries. Doing it here too would gate it twice. */
    const byHandler = (
      context: RequestContext,
      tool: Tool,
      admitted: Admitted
    ): Effect.Effect<ToolResult<unknown>, CallError> =>
      Effect.gen(function* () {
        const ticket: Ticket = { context, invocation: admitted.invocation, output: tool[implementation].output }
        const value = yield* handle(tool, admitted, ticket, null).pipe(
          refusalOrFailure(tool.name),
          withDeadline(admitted),
          Effect.catchAll((error) => withOutcome(ticket, error))
        )
        if (ticket.outcome !== undefined) return { value, ...ticket.outcome }
        const message = `${tool.name} is handler-enforced, but its handler returned without completing an executor. Its result is withheld.`
        return yield* new ActionPolicyRequired({ reason: "NotEnforced", message })
      })

    const byGate = (
      context: RequestContext,
      tool: Tool,
      admitted: Admitted
    ): Effect.Effect<ToolResult<unknown>, CallError> => {
      const { invocation } = admitted
      const { output } = tool[implementation]
      // Even a refusal from within is this tool's failure: a nested APPROVAL_REQUIRED must not pass for our own.
      const run = (entryId: string | null): Effect.Effect<unknown, ToolFailed> =>
        Effect.catchAllCause(handle(tool, admitted, { context, invocation, output }, entryId), (cause) =>
          toolFailed(tool.name, Cause.squash(cause))
        )
      const steps: DispatchSteps<unknown> = {
        run: (claim) =>
          Effect.flatMap(run(claim.id), (value) =>
            Effect.map(success(invocation, output, value), (terminal) => ({ value, terminal }))
          ),
        replay: (attempt) => recall(payloads, output, attempt),
        outlastsDeadline: tool[implementation].outlastsDeadline ?? false,
        lostTrack: ({ error }) => tool[implementation].lostTrack?.(error) ?? false,
        // A predicate that throws has proved nothing.
        leftNoEffect: ({ error }) => Option.contains(Option.liftThrowable(() => tool.leftNoEffect?.(error))(), true)
      }
      if (invocation.action.ledger === "none") {
        // With no entry it spends nothing, but a budget that has run out stops it like any other call.
        return restraints.start(invocation.caller, invocation.action).pipe(
          Effect.zipRight(withDeadline(admitted)(run(null))),
          Effect.map((value) => ({ value, entryId: null, replayed: false }))
        )
      }
      return invocation.action.effect === "external"
        ? runner.outside(invocation, steps)
        : runner.inTransaction(invocation, { ...steps, run: (claim) => withDeadline(admitted)(steps.run(claim)) })
    }

    /** A refusal stands whether or not it can be recorded. */
    const record = (progress: Progress, error: CallError): Effect.Effect<void> => {
      const change = recordOf(progress, error, payloads)
      if (change === undefined) return Effect.void
      return Effect.catchAll(journal.commit(change), ({ message }) =>
        Effect.logWarning(`A call that ended in ${error.code} could not be recorded. ${message}`)
      )
    }

    /** A delegation that has ended is named in the refusal's entry. One that was never the caller's is not. */
    const underDelegation = (context: RequestContext, progress: Progress): Effect.Effect<Caller, Refusal> =>
      Effect.tapErrorTag(callers.admit(context), "AuthorizationDenied", ({ reason }) =>
        Effect.sync(() => {
          if (reason !== "DelegationRevoked" && reason !== "DelegationExpired") return
          progress.caller = { ...progress.caller, delegation: { id: String(context.delegationId), delegators: [] } }
        })
      )

    const call: GateService["call"] = <Output>(
      context: RequestContext,
      wanted: Tool | string,
      input: unknown,
      control = {}
    ) =>
      Effect.gen(function* () {
        const principal = yield* admitCaller(context)
        if (yield* database.inTransaction) return yield* insideTransaction()
        const progress: Progress = { caller: principal, toolName: typeof wanted === "string" ? wanted : wanted.name }

        return yield* Effect.gen(function* () {
          const selection = yield* lookUp(graph, wanted)
          const { tool, action } = selection
          progress.action = action
          yield* annotate({ tool: tool.name, action: action.name })
          const caller = context.delegationId ? yield* underDelegation(context, progress) : principal
          progress.caller = caller
          const admitted = yield* admit(selection, caller, input, control, provide, payloads)
          progress.invocation = admitted.invocation
          yield* restraints.session(caller, action)
          const refusal = incomplete(action, admitted.invocation.control)
          if (refusal !== undefined) return yield* refusal
          if (tool[implementation].ready) yield* tool[implementation].ready()
          const enforce = action.enforcement === "handler" ? byHandler : byGate
          return (yield* Effect.mapError(enforce(context, tool, admitted), (failed) => {
            const error = unwrapped(tool)(failed)
            progress.recorded = error !== failed
            return error
          })) as ToolResult<Output>
        }).pipe(Effect.tapError((error) => (progress.recorded ? Effect.void : record(progress, error))))
      }).pipe((calling) => timeCall(calling, labelsOf(graph, wanted)), traced("ToolActionPolicyGate.call"))

    const actions = [...graph.values()].map(({ action }) => action)

    const usable: GateInternals["usable"] = (context) =>
      Effect.gen(function* () {
        const caller = yield* callers.admit(context)
        const restraint = yield* restraints.on(caller)
        return actions
          .filter((action) => !(unauthorized(action, caller) ?? unenforceable(action) ?? restraint(action)))
          .map(({ tool }) => tool)
      })

    const rehearse: GateInternals["rehearse"] = (context, name, input) =>
      Effect.gen(function* () {
        const [selection, caller] = yield* Effect.all([lookUp(graph, name), callers.admit(context)])
        const { invocation } = yield* admit(selection, caller, input, {}, provide, payloads)
        return yield* Effect.as(restraints.session(caller, selection.action), invocation)
      })

    return { call, graph, usable, rehearse, actions: structuredClone(actions) }
  })
