// What every call goes through, wherever its effect runs: admission, preparing, and the record of any refusal.
import { actUnder } from "@countersign/access"
import { makeIdentify, withOffer } from "@countersign/approvals"
import { Journal } from "@countersign/ledger"
import {
  admitCaller,
  annotate,
  failureLabel,
  IdempotencyConflict,
  isRefusal,
  type Refusal,
  type RequestContext,
  timed,
  type Unavailable
} from "@countersign/model"
import { type FingerprintKeys, Payloads } from "@countersign/payloads"
import type { Template } from "@countersign/rules"
import { Database } from "@countersign/sql"
import { Context, Effect, Either, Exit } from "effect"
import { Claims } from "./Claims.js"
import { countdown } from "./Deadline.js"
import { restrained } from "./Decide.js"
import { decideDry, type DryRun, dryRunOf, wouldRefuse } from "./DryRun.js"
import type { Selection } from "./Graph.js"
import type { CallError, Prepared } from "./Handling.js"
import { type Authority, authorityOf, stateOf } from "./Load.js"
import { refusalOrFailure } from "./Outcome.js"
import { incomplete, insideTransaction } from "./Preconditions.js"
import { checkRepeatable, prepare, type Provide } from "./Prepare.js"
import { type Known, recordOf } from "./Refusals.js"
import type { Rules } from "./Ruling.js"
import { implementation, type Tool } from "./Tool.js"

/** A call as its caller made it. Only the context comes from the server. */
export interface Incoming {
  readonly context: RequestContext
  readonly wanted: Tool | string
  readonly input: unknown
  readonly control: unknown
}

export interface Site {
  readonly rules: () => Rules | undefined
  readonly find: (wanted: Tool | string, rules: Rules | undefined) => Either.Either<Selection, Refusal>
  /** The label of a call's metric. A caller's text must not become one, since there is no end to those. */
  readonly label: (name: string) => string
  readonly provide: Provide
  /** Without one, a call has the summary that the rules give its action. */
  readonly summaryOf: (toolName: string, rules: Rules | undefined) => Template | undefined
}

export interface CallPath {
  readonly authorize: (context: RequestContext, known: Pick<Known, "caller">) => Effect.Effect<Authority, Refusal>
  /** Prepares a call, hands it to `run`, and records a refusal by either. */
  readonly follow: <A extends { readonly replayed: boolean }>(
    incoming: Incoming,
    run: (prepared: Prepared) => Effect.Effect<A, CallError>
  ) => Effect.Effect<A, CallError>
  /** Only as far as the call is prepared. Nothing is recorded. */
  readonly rehearse: (incoming: Incoming) => Effect.Effect<Prepared, CallError>
  /** `foresee` is given a call that has all its controls. By default it decides, and commits nothing. */
  readonly dryRun: (
    incoming: Incoming,
    foresee?: (prepared: Prepared) => Effect.Effect<DryRun, CallError>
  ) => Effect.Effect<DryRun, Unavailable>
}

const timeCall = timed("countersign.gate.duration", "One call through the gate.")

/** A key can conflict with itself, when the tool's schema makes a value of the input anew. */
const explainConflict = (prepared: Prepared, error: IdempotencyConflict): Effect.Effect<never, CallError> =>
  Effect.matchEffect(prepared.checkRepeatable, {
    onSuccess: () => error,
    onFailure: ({ message }) => new IdempotencyConflict({ message: `This idempotencyKey was already used. ${message}` })
  })

export const makePath = (
  site: Site
): Effect.Effect<CallPath, never, Database | Journal | Payloads | Claims | FingerprintKeys> =>
  Effect.gen(function* () {
    const [database, journal, payloads, claims] = yield* Effect.all([Database, Journal, Payloads, Claims])
    const identify = yield* makeIdentify
    const forOffers = Context.add(Context.make(Journal, journal), Payloads, payloads)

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

    const admit = (known: Known, { context, wanted, input, control }: Incoming): Effect.Effect<Prepared, CallError> =>
      Effect.gen(function* () {
        const rules = site.rules()
        const selection = yield* site.find(wanted, rules)
        const { tool, action } = selection
        known.action = action
        known.ownRefusals = tool[implementation].ownRefusals
        yield* annotate({ tool: tool.name, action: action.name })
        const authority = yield* authorize(context, known)
        const [call, handlerInput] = yield* refusalOrFailure(
          tool.name,
          prepare(selection, known.caller, input, control, site.provide, {
            rules,
            summary: site.summaryOf(tool.name, rules),
            now: database.now,
            identify
          })
        )
        const prepared = {
          context,
          tool,
          call,
          handlerInput,
          authority,
          deadline: countdown(call),
          output: tool[implementation].output,
          checkRepeatable: Effect.suspend(() => checkRepeatable(tool, input, call.input))
        }
        known.running = prepared
        const refusal = restrained(call.caller, action, authority)
        return refusal === undefined ? prepared : yield* refusal
      })

    /** A refusal stands whether or not it can be recorded. */
    const refuse = (known: Known, error: CallError): Effect.Effect<never, CallError> => {
      if (known.ownRefusals && error._tag === "ToolFailed" && isRefusal(error.error)) return error.error
      const change = recordOf(known, error, payloads.stage)
      if (change === undefined) return error
      return journal.commit(change).pipe(
        Effect.catchAll(({ message }) =>
          Effect.logWarning(`A call that ended in ${error.code} could not be recorded. ${message}`)
        ),
        Effect.zipRight(Effect.fail(error))
      )
    }

    const follow: CallPath["follow"] = (incoming, run) => {
      const { context, wanted } = incoming
      const toolName = typeof wanted === "string" ? wanted : wanted?.name
      const calling = Effect.flatMap(database.inTransaction, (inTransaction): ReturnType<typeof run> => {
        const caller = admitCaller(context)
        if (Either.isLeft(caller)) return caller.left
        if (inTransaction) return insideTransaction()
        const known: Known = { toolName, caller: caller.right }
        return admit(known, incoming).pipe(
          Effect.flatMap((prepared) =>
            Effect.catchTag(run(prepared), "IdempotencyConflict", (error) => explainConflict(prepared, error))
          ),
          Effect.catchAll((error) => refuse(known, error)),
          Effect.catchTag("ApprovalDenied", (error) => Effect.flip(Effect.provide(withOffer(error), forOffers)))
        )
      })
      return timeCall(calling, (exit) => ({
        tool: site.label(toolName),
        outcome: Exit.isFailure(exit) ? failureLabel(exit.cause) : exit.value.replayed ? "replayed" : "succeeded"
      }))
    }

    const rehearse: CallPath["rehearse"] = (incoming) =>
      Effect.flatMap(admitCaller(incoming.context), (caller) => admit({ toolName: "", caller }, incoming))

    const decideOnly = ({ call, checkRepeatable }: Prepared): Effect.Effect<DryRun, CallError> =>
      Effect.gen(function* () {
        const outlook = dryRunOf(call, decideDry(call, yield* claims.load(stateOf(call, false))))
        if (outlook.would === "hold" && outlook.approvalId === null) yield* checkRepeatable
        return outlook
      })

    const dryRun: CallPath["dryRun"] = (incoming, foresee = decideOnly) =>
      rehearse(incoming).pipe(
        Effect.flatMap((prepared): Effect.Effect<DryRun, CallError> => incomplete(prepared.call) ?? foresee(prepared)),
        Effect.catchAll((error) => (error._tag === "Unavailable" ? error : Effect.succeed(wouldRefuse(error))))
      )

    return { authorize, follow, rehearse, dryRun }
  })
