// Step 3 of a call: every rule on whether a command may start. No I/O.
import { budgetsOf, chainOf, ended, type Link, spend } from "@countersign/access"
import { type Answer, approvalRequired, askFor, termsOf, use } from "@countersign/approvals"
import { advance, type Change, combine, fold, type History, isJoinable, type Loaded } from "@countersign/ledger"
import {
  type ApprovalRequired,
  authorOf,
  type Draft,
  fingerprintJson,
  IdempotencyConflict,
  newId,
  type Refusal,
  type SelectedAction,
  sha256,
  type Caller
} from "@countersign/model"
import { type PayloadTerms, type Stage, stagePayload } from "@countersign/payloads"
import { restraintOf } from "@countersign/sessions"
import { type Call, commandFields } from "./Call.js"
import {
  breakInContinuity,
  type Command,
  commandOf,
  commandScope,
  leftNoEffect,
  type OpenClaim,
  openClaims,
  type Started
} from "./Command.js"
import type { Authority, State } from "./Load.js"

/** The right to run a command once, with what finishing it takes. */
export interface Claim {
  readonly entry: Draft
  /** The command's stream, with the claim in it. */
  readonly stream: Loaded<OpenClaim>
  /** Undefined when no contents may be kept. */
  readonly payloadTerms: PayloadTerms | undefined
  /** The call's, so that its secrets can be taken out of a result that quotes them. It is never stored with them. */
  readonly input?: string
}

/** A decision holds only once its `change` is committed. */
export type Decision =
  | Readonly<{ _tag: "Claim"; claim: Claim; change: Change; budgets: ReadonlyArray<Loaded<Link>> }>
  | Readonly<{ _tag: "Replay"; command: Command; change?: undefined }>
  | Readonly<{ _tag: "Hold"; error: ApprovalRequired; change: Change | undefined }>
  | Readonly<{ _tag: "Refuse"; error: Refusal; change?: undefined }>

const refuse = (error: Refusal): Decision => ({ _tag: "Refuse", error })

const conflict = (problem: string): Decision =>
  refuse(new IdempotencyConflict({ message: `This idempotencyKey was already used ${problem}.` }))

/** The answer to a call whose key has been used, or undefined when its command is free to start. */
export const decideRepeat = (call: Call, history: History | undefined): Decision | undefined => {
  const command = history && commandOf(history)
  if (command === undefined) return undefined
  const { claim } = command
  if (claim.idempotencyFingerprint !== call.fingerprint) return conflict("for another command. Use a new key")
  if (leftNoEffect(command)) return undefined
  const field = breakInContinuity(claim, commandFields(call))
  if (field !== undefined) return conflict(`under another ${field}`)
  const { approvalId } = call.control
  if (approvalId && approvalId !== claim.approvalId) return conflict("under another approvalId")
  return { _tag: "Replay", command }
}

/** Why the caller's control session keeps it from this action, or undefined. */
export const restrained = (caller: Caller, action: SelectedAction, { session }: Authority): Refusal | undefined =>
  caller.session === null ? undefined : restraintOf(session, action)

/** Why the caller may start nothing more of this action, or undefined. */
export const stopped = ({ caller, action }: Call, authority: Authority): Refusal | undefined =>
  restrained(caller, action, authority) ?? (authority.chain && ended(authority.chain.links, authority.chain.now))

const approvalFor = (call: Call, { requests }: State, stage: Stage): Answer => {
  const { caller, action, control, targetState } = call
  if (action.policy === null) return { _tag: "Waived", change: combine() }
  if (requests === undefined) throw new Error("The requests of an action with a policy must be loaded.")
  const fingerprint =
    targetState === undefined
      ? call.fingerprint
      : fingerprintJson({ command: call.fingerprint, targetState: sha256(targetState) })
  const terms = termsOf(caller, action, action.policy, { ...call, fingerprint })
  return askFor({ author: authorOf(caller), terms, reasonCode: control.reasonCode, ...call }, requests, stage)
}

const startOf = ({ action, control }: Call): Started => ({
  _tag: "Started",
  deadlineMillis: action.deadlineMillis,
  external: action.kind !== "read" && action.effect === "external",
  ...(control.reasonCode && { reasonCode: control.reasonCode }),
  ...(action.secretFields.length > 0 && { secrets: true }),
  ...(action.reversal && { reversal: action.reversal }),
  ...(action.sensitive && { sensitive: action.sensitive })
})

/** One change: a use of each budget, the approval's use or else the input, which a request has kept, and the claim. */
const claim = (
  call: Call,
  state: State,
  answer: Extract<Answer, { _tag: "Approved" | "Waived" }>,
  stage: Stage
): Decision => {
  const { caller, action, control, input, payloadTerms } = call
  const id = newId()
  const approval = answer._tag === "Approved" ? answer.approval : undefined
  const kept = approval
    ? { reference: approval.command, writes: [] }
    : stagePayload(stage, payloadTerms, "command_input", input)
  const spent = state.chain ? budgetsOf(state.chain).map((budget) => spend(budget, caller, id)) : []
  const started = advance(openClaims, fold(openClaims, call.commandId, state.history ?? { entries: [], now: "" }), [
    {
      id,
      status: "requested",
      approvalId: approval?.id,
      causationActionId: approval?.requestedActionId,
      idempotencyScope: control.idempotencyKey && commandScope,
      idempotencyKey: control.idempotencyKey,
      idempotencyFingerprint: call.fingerprint,
      mutationDetail: action.kind === "read" ? null : { commandInputRef: kept.reference.storageRef },
      payloads: [kept.reference],
      ...commandFields(call),
      event: startOf(call)
    }
  ])
  const cleared = answer._tag === "Approved" ? use(answer.stream, authorOf(caller), id) : answer.change
  return {
    _tag: "Claim",
    claim: { entry: started.entries[0] as Draft, stream: started.next, payloadTerms, input },
    change: combine(...spent, cleared, { entries: [], writes: kept.writes }, started),
    budgets: spent.map(({ next }) => next)
  }
}

/** A repeat comes first, since the approval or the budget may be gone because this very command has spent it. */
export const decide = (call: Call, state: State, stage: Stage): Decision => {
  const repeat = decideRepeat(call, state.history)
  if (repeat !== undefined) return repeat
  const refusal = stopped(call, state)
  if (refusal !== undefined) return refuse(refusal)
  const answer = approvalFor(call, state, stage)
  if (answer._tag === "Refused") return refuse(answer.error)
  if (answer._tag === "Held") return { _tag: "Hold", error: approvalRequired(answer), change: answer.change }
  return claim(call, state, answer, stage)
}

/**
 * Decides calls that share their budgets, each as if those before it had been committed. It gives only the claims that
 * can share one statement. Every other call is left undefined, to be decided again once these are on record.
 */
export const decideInTurn = (
  calls: ReadonlyArray<readonly [Call, State]>,
  stage: Stage
): ReadonlyArray<Decision | undefined> => {
  const budgets = new Map<string, Loaded<Link>>()
  const taken = new Set<string>()
  return calls.map(([call, { chain, ...state }]) => {
    const current =
      chain &&
      chainOf(
        chain.streams.map((link) => budgets.get(link.id) ?? link),
        chain.now
      )
    const decision = decide(call, { chain: current, ...state }, stage)
    if (decision._tag !== "Claim" || !isJoinable(decision.change)) return undefined
    const versions = decision.change.entries.map(({ stream, streamVersion }) => `${stream} ${streamVersion}`)
    if (versions.some((version) => taken.has(version))) return undefined
    for (const version of versions) taken.add(version)
    for (const budget of decision.budgets) budgets.set(budget.id, budget)
    return decision
  })
}
