// The one path of a call: prepare, load, decide, commit, run and finish, and the record of any refusal on the way.
import { actUnder } from "@countersign/access"
import type { Tools } from "@countersign/approvals"
import { Journal } from "@countersign/ledger"
import {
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
  traced,
  type Unavailable
} from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { recordOf as rulesRecordOf, type Template } from "@countersign/rules"
import { Database } from "@countersign/sql"
import { Context, Effect, Either, Exit, Scope, Tracer } from "effect"
import { ActiveRules } from "./ActiveRules.js"
import { type Control, mayBeHeld } from "./Call.js"
import { Claims } from "./Claims.js"
import { deniedByRule, restrained, verdictFor } from "./Decide.js"
import { type DryRun, dryRunOf, wouldRefuse } from "./DryRun.js"
import { type Graph, lookUp } from "./Graph.js"
import { type Answer, type CallError, makeHandling, type Prepared, type ToolResult } from "./Handling.js"
import { type Authority, authorityOf, stateOf } from "./Load.js"
import { refusalOrFailure } from "./Outcome.js"
import { incomplete, insideTransaction, unauthorized, unenforceable } from "./Preconditions.js"
import { checkRepeatable, prepare, type Provide } from "./Prepare.js"
import { type Known, recordOf } from "./Refusals.js"
import type { Rules } from "./Ruling.js"
import type { Runner } from "./Runner.js"
import { implementation, type Tool } from "./Tool.js"

export interface GateService {
  /** Admits, holds, runs once and records one call. A tool may be given by its name. */
  readonly call: <Input = unknown, Output = unknown>(
    context: RequestContext,
    tool: Tool<Input, Output> | string,
    input: NoInfer<Input>,
    control?: Control
  ) => Effect.Effect<ToolResult<Output>, CallError>
  /** What `call` would do now. Nothing is run, recorded or spent. It fails only when it cannot tell. */
  readonly dryRun: <Input = unknown>(
    context: RequestContext,
    tool: Tool<Input> | string,
    input: NoInfer<Input>,
    control?: Control
  ) => Effect.Effect<DryRun, Unavailable>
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
  readonly prepare: Tools["prepare"]
  /** Whether a call could open or spend an approval. False for one that would be refused before that. */
  readonly mayHold: (context: RequestContext, tool: string, input: unknown) => Effect.Effect<boolean>
}

/** The same gate, with what the transports need of it. */
export class Gate extends Context.Tag("countersign/Gate")<Gate, GateInternals>() {}

const timeCall = timed("countersign.gate.duration", "One call through the gate.")

/** A key can conflict with itself, when the tool's schema makes a value of the input anew. */
const explainConflict = (prepared: Prepared, error: IdempotencyConflict): Effect.Effect<never, CallError> =>
  Effect.matchEffect(prepared.checkRepeatable, {
    onSuccess: () => error,
    onFailure: ({ message }) => new IdempotencyConflict({ message: `This idempotencyKey was already used. ${message}` })
  })

export interface GateOptions {
  /** Whether this process's rules apply. The default is true. */
  readonly ruled?: boolean
  /** By the tool's name. */
  readonly summaries?: ReadonlyMap<string, Template>
}

/** Tools' code runs with the services in the context of this effect. */
export const makeGate = (
  graph: Graph,
  { ruled = true, summaries }: GateOptions = {}
): Effect.Effect<GateInternals, never, ActiveRules | Database | Journal | Payloads | Claims | Runner> =>
  Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const payloads = yield* Payloads
    const claims = yield* Claims
    const active = yield* ActiveRules
    const rules = (): Rules | undefined => (ruled ? active.current() : undefined)
    const services = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<never>())
    const provide: Provide = (code) => Effect.provide(Effect.suspend(code), services as Context.Context<unknown>)

    const run = yield* makeHandling(provide)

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
          prepare(selection, known.caller, raw, control, provide, {
            rules: rules(),
            summary: summaries?.get(tool.name)
          })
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

    /** Only as far as the call is prepared. */
    const rehearse = (
      context: RequestContext,
      wanted: Tool | string,
      raw: unknown,
      control: Control = {}
    ): Effect.Effect<Prepared, CallError> =>
      Effect.flatMap(admitCaller(context), (caller) => admit(context, { toolName: "", caller }, wanted, raw, control))

    const dryRun: GateService["dryRun"] = (context, wanted, raw, control) =>
      Effect.gen(function* () {
        const { call, checkRepeatable } = yield* rehearse(context, wanted, raw, control)
        const outlook = dryRunOf(call, yield* incomplete(call) ?? claims.load(stateOf(call, false)))
        if (outlook.would === "hold" && outlook.approvalId === null) yield* checkRepeatable
        return outlook
      }).pipe(
        Effect.catchAll((error) => (error._tag === "Unavailable" ? error : Effect.succeed(wouldRefuse(error)))),
        traced("ToolActionPolicyGate.dryRun")
      )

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
                !(
                  unauthorized(action, caller) ??
                  unenforceable(action, rules() !== undefined) ??
                  restrained(caller, action, authority)
                )
            )
            .map(({ tool }) => tool)
        }),
      dryRun,
      mayHold: (context, tool, input) =>
        Effect.match(rehearse(context, tool, input), {
          onSuccess: ({ call }) => mayBeHeld(call),
          onFailure: () => false
        }),
      prepare: (context, tool, input) =>
        Effect.gen(function* () {
          const { call, checkRepeatable } = yield* rehearse(context, tool, input)
          yield* checkRepeatable
          if (call.ruling === undefined) return call
          const verdict = verdictFor(call, yield* claims.load(stateOf(call, true)))
          if (verdict.then === "deny") return yield* deniedByRule(call, verdict)
          if (verdict.then !== "hold") return { ...call, held: "allowed" }
          const heldBy = rulesRecordOf(call.ruling.version, call.ruling.findings, verdict)
          return { ...call, risk: verdict.risk, held: { policy: verdict.policy, heldBy } }
        })
    }
  })
