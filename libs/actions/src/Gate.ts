// The one path of a call: prepare, load, decide, commit, run and finish, and the record of any refusal on the way.
import { actUnder } from "@countersign/access"
import { Journal, streamOf } from "@countersign/ledger"
import {
  ActionPolicyRequired,
  admitCaller,
  annotate,
  type Caller,
  failureLabel,
  IdempotencyConflict,
  isRefusal,
  type Refusal,
  type RequestContext,
  type SelectedAction,
  timed,
  ToolFailed,
  traced
} from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Cause, Context, Effect, Either, Exit, Scope, Tracer } from "effect"
import { type RunningCall, withAdmission } from "./Admission.js"
import type { Call, Control } from "./Call.js"
import { Claims } from "./Claims.js"
import { openClaims } from "./Command.js"
import { withDeadline } from "./Deadline.js"
import { restrained, stopped } from "./Decide.js"
import { type Graph, lookUp } from "./Graph.js"
import { type Authority, authorityOf } from "./Load.js"
import { refusalOrFailure, successOf, toolFailed } from "./Outcome.js"
import { incomplete, insideTransaction, unauthorized, unenforceable } from "./Preconditions.js"
import { checkRepeatable, prepare, type Provide } from "./Prepare.js"
import { type Known, recordOf } from "./Refusals.js"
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
  /** Checks a call as `call` would, and neither runs nor records it. */
  readonly prepare: (context: RequestContext, tool: string, input: unknown) => Effect.Effect<Call, CallError>
}

/** The same gate, with what the transports need of it. */
export class Gate extends Context.Tag("countersign/Gate")<Gate, GateInternals>() {}

type Answer = Effect.Effect<ToolResult<unknown>, CallError>

interface Prepared extends RunningCall {
  readonly tool: Tool
  readonly handlerInput: unknown
}

const timeCall = timed("countersign.gate.duration", "One call through the gate.")

/** A key can conflict with itself, when the tool's schema makes a value of the input anew. */
const explainConflict = (prepared: Prepared, error: IdempotencyConflict): Effect.Effect<never, CallError> =>
  Effect.matchEffect(prepared.checkRepeatable, {
    onSuccess: () => error,
    onFailure: ({ message }) => new IdempotencyConflict({ message: `This idempotencyKey was already used. ${message}` })
  })

/** Tools' code runs with the services in the context of this effect. */
export const makeGate = (
  graph: Graph
): Effect.Effect<GateInternals, never, Database | Journal | Payloads | Claims | Runner> =>
  Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const payloads = yield* Payloads
    const claims = yield* Claims
    const runner = yield* Runner
    const services = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<never>())
    const provide: Provide = (code) => Effect.provide(Effect.suspend(code), services as Context.Context<unknown>)

    /** A delegation gives a caller its scopes, so it is read before any code of a tool runs. */
    const authorize = (context: RequestContext, known: Pick<Known, "caller">): Effect.Effect<Authority, Refusal> =>
      Effect.flatMap(claims.load(authorityOf(known.caller, context.delegationId)), (authority: Authority) => {
        const { chain } = authority
        const caller = chain
          ? actUnder(known.caller, chain.links, context.scopes, chain.now)
          : Either.right(known.caller)
        if (Either.isRight(caller)) return Effect.succeed(((known.caller = caller.right), authority))
        // A delegation that has ended is named in the refusal's entry. One that was never the caller's is not.
        if (caller.left.reason === "DelegationRevoked" || caller.left.reason === "DelegationExpired") {
          known.caller = { ...known.caller, delegation: { id: String(context.delegationId), delegators: [] } }
        }
        return Effect.fail(caller.left)
      })

    const admit = (
      context: RequestContext,
      known: Known,
      wanted: Tool | string,
      raw: unknown,
      control: unknown
    ): Effect.Effect<Prepared, CallError> =>
      Effect.gen(function* () {
        const selection = yield* lookUp(graph, wanted)
        const { tool, action } = selection
        known.action = action
        yield* annotate({ tool: tool.name, action: action.name })
        const authority = yield* authorize(context, known)
        const [call, handlerInput] = yield* refusalOrFailure(
          tool.name,
          prepare(selection, known.caller, raw, control, provide)
        )
        const prepared = {
          context,
          tool,
          call,
          handlerInput,
          authority,
          output: tool[implementation].output,
          checkRepeatable: Effect.suspend(() => checkRepeatable(tool, raw, call.input))
        }
        known.running = prepared
        const refusal = restrained(call.caller, action, authority)
        return refusal === undefined ? prepared : yield* refusal
      })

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
    const afterExecutor = ({ call, result }: Prepared, error: CallError): Effect.Effect<never, CallError> =>
      Effect.gen(function* () {
        if (result === undefined) return yield* Effect.fail(error)
        const { entries } = yield* journal.read(streamOf(openClaims, call.commandId))
        if (!entries.some(({ id }) => id === result.entryId)) return yield* Effect.fail(error)
        const { tool } = call.action
        const { detail, error: cause } = error._tag === "ToolFailed" ? error : toolFailed(tool, error)
        const message = `${tool} took effect (entry ${result.entryId}), and its handler failed afterwards. Do not send it again as a new command.`
        return yield* new ToolFailed({ message, detail, error: cause, replayed: false, entryId: result.entryId })
      })

    const withResult = ({ tool, result }: Prepared, value: unknown): Answer => {
      if (result !== undefined) return Effect.succeed({ value, ...result })
      const message = `${tool.name} is handler-enforced, but its handler returned without completing an executor. Its result is withheld.`
      return new ActionPolicyRequired({ reason: "NotEnforced", message })
    }

    /** The handler's executor applies the policy and writes the entries. Doing it here too would gate it twice. */
    const byHandler = (prepared: Prepared): Answer =>
      Effect.matchEffect(withDeadline(prepared.call, refusalOrFailure(prepared.tool.name, handle(prepared, null))), {
        onFailure: (error) => afterExecutor(prepared, error),
        onSuccess: (value) => withResult(prepared, value)
      })

    const byGate = (prepared: Prepared): Answer => {
      const { tool, call, output } = prepared
      // Even a refusal from within is this tool's failure: a nested APPROVAL_REQUIRED must not pass for our own.
      const run = (entryId: string | null): Effect.Effect<unknown, ToolFailed> =>
        Effect.catchAllCause(handle(prepared, entryId), (cause) => toolFailed(tool.name, Cause.squash(cause)))
      if (call.action.ledger === "none") {
        // With no entry it spends nothing, but a budget that has run out stops it like any other call.
        return claims.load(authorityOf(call.caller, call.caller.delegation?.id)).pipe(
          Effect.flatMap(
            (authority): Effect.Effect<unknown, CallError> => stopped(call, authority) ?? withDeadline(call, run(null))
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
      const inTime = runner.inTransaction(prepared, { ...steps, run: (claim) => withDeadline(call, steps.run(claim)) })
      return Effect.flatMap(inTime, (value) => withResult(prepared, value))
    }

    /** A refusal stands whether or not it can be recorded. */
    const refuse = (known: Known, error: CallError): Effect.Effect<never, CallError> => {
      const own = error._tag === "ToolFailed" && graph.get(known.toolName)?.tool[implementation].ownRefusals
      if (own && isRefusal(error.error)) return error.error
      const change = recordOf(known, error, payloads.stage)
      if (change === undefined) return error
      return journal.commit(change).pipe(
        Effect.catchAll(({ message }) =>
          Effect.logWarning(`A call that ended in ${error.code} could not be recorded. ${message}`)
        ),
        Effect.zipRight(Effect.fail(error))
      )
    }

    const run = (prepared: Prepared): Answer => {
      const { tool, call } = prepared
      const enforce = (): Answer => (call.action.enforcement === "handler" ? byHandler(prepared) : byGate(prepared))
      const { ready } = tool[implementation]
      return incomplete(call.action, call.control) ?? (ready ? Effect.flatMap(ready(), enforce) : enforce())
    }

    const call = (context: RequestContext, wanted: Tool | string, raw: unknown, control: Control = {}): Answer => {
      const toolName = typeof wanted === "string" ? wanted : wanted?.name
      const calling = Effect.flatMap(database.inTransaction, (inTransaction): Answer => {
        const caller = admitCaller(context)
        if (Either.isLeft(caller)) return caller.left
        if (inTransaction) return insideTransaction()
        const known: Known = { toolName, caller: caller.right }
        return admit(context, known, wanted, raw, control).pipe(
          Effect.flatMap((prepared) =>
            Effect.catchTag(run(prepared), "IdempotencyConflict", (error) => explainConflict(prepared, error))
          ),
          Effect.catchAll((error) => refuse(known, error))
        )
      })
      return timeCall(calling, (exit) => ({
        // A name that is not in the graph is a caller's text, and there is no end to those.
        tool: graph.has(toolName) ? toolName : "(unknown)",
        outcome: Exit.isFailure(exit) ? failureLabel(exit.cause) : exit.value.replayed ? "replayed" : "succeeded"
      })).pipe(traced("ToolActionPolicyGate.call"))
    }

    const actions = [...graph.values()].map(({ action }) => action)

    return {
      call: call as GateService["call"],
      graph,
      actions: structuredClone(actions),
      usable: (context) =>
        Effect.gen(function* () {
          const known: { caller: Caller } = { caller: yield* admitCaller(context) }
          const authority = yield* authorize(context, known)
          const { caller } = known
          return actions
            .filter(
              (action) =>
                !(unauthorized(action, caller) ?? unenforceable(action) ?? restrained(caller, action, authority))
            )
            .map(({ tool }) => tool)
        }),
      prepare: (context, toolName, input) =>
        Effect.flatMap(admitCaller(context), (caller) =>
          admit(context, { toolName, caller }, toolName, input, {})
        ).pipe(
          Effect.tap(({ checkRepeatable }) => checkRepeatable),
          Effect.map(({ call }) => call)
        )
    }
  })
