// Step 2 of a call: what its decision depends on, read in one statement.
import { budgetsOf, chainLookup, type LoadedChain } from "@countersign/access"
import {
  activeStandingLookup,
  commandKeyOf,
  type CommandRequests,
  requestsOf,
  type StandingApproval,
  standingKeyOf
} from "@countersign/approvals"
import { type History, type Loaded, type Snapshot, streamOf, type Wanted, wholeStream } from "@countersign/ledger"
import type { Caller } from "@countersign/model"
import { type ControlledSession, controlLookup, sessionId } from "@countersign/sessions"
import { type Call, mayBeDenied, mayBeHeld, mayUseStanding } from "./Call.js"
import { openClaims } from "./Command.js"
import { type Usage, usageKey, usageLookup } from "./Limits.js"

/** What can be taken from a caller while it is at work. */
export interface Authority {
  /** Of the caller's delegation, if it acts under one. */
  readonly chain?: LoadedChain | undefined
  /** Of the control session that the caller is bound to. Undefined also when that was never opened. */
  readonly session?: ControlledSession | undefined
}

/** The database's clock comes with each part. */
export interface State extends Authority {
  /** Absent when it was not read. The command is then taken to be new, and its claim cannot commit if it is not. */
  readonly history?: History | undefined
  /** What has been used of each of the call's limits, by the id of its counter. */
  readonly usage?: Readonly<Record<string, Usage>> | undefined
  /** Absent when they were not read. Under rules, the claim then cannot commit if there are any. */
  readonly requests?: CommandRequests | undefined
  /** The active standing approvals for its target or its command, if it may use one. */
  readonly standing?: ReadonlyArray<Loaded<StandingApproval>> | undefined
}

export interface Read<A> {
  readonly wanted: ReadonlyArray<Wanted>
  readonly from: (snapshot: Snapshot) => A
}

export const authorityOf = ({ actor, session }: Caller, delegationId: string | null | undefined): Read<Authority> => {
  const id = session && sessionId(actor.organizationId, session)
  return {
    wanted: [
      ...(delegationId ? [[chainLookup, delegationId] as const] : []),
      ...(id ? [[controlLookup, id] as const] : [])
    ],
    from: ({ get }) => ({
      chain: delegationId ? get(chainLookup, delegationId) : undefined,
      session: id ? get(controlLookup, id).session : undefined
    })
  }
}

/**
 * Most commands are new, so a call's `first` try leaves out the history, unless it has to read in any case, and the
 * requests, unless it may be held.
 */
export const stateOf = (call: Call, first: boolean): Read<State> => {
  const { caller, action, control, commandId, commandFingerprint } = call
  const authority = authorityOf(caller, caller.delegation?.id)
  const requests =
    mayBeHeld(call) || control.approvalId || (call.ruling && !first)
      ? requestsOf(commandKeyOf(caller.actor, action, commandFingerprint), control.approvalId)
      : undefined
  const standingKey =
    mayUseStanding(call) &&
    `${standingKeyOf(caller, action, call)} ${commandKeyOf(caller.actor, action, commandFingerprint)}`
  const counters = (call.ruling?.counters ?? []).map((counter) => [counter.id, usageKey(counter)] as const)
  const others = [
    ...authority.wanted,
    ...(requests?.wanted ?? []),
    ...(standingKey ? [[activeStandingLookup, standingKey] as const] : []),
    ...counters.map(([, key]) => [usageLookup, key] as const)
  ]
  const stream =
    control.idempotencyKey && (!first || others.length > 0 || mayBeDenied(call)) && streamOf(openClaims, commandId)
  return {
    wanted: stream ? [...others, [wholeStream, stream]] : others,
    from: (snapshot) => ({
      requests: requests?.from(snapshot),
      standing: standingKey ? snapshot.get(activeStandingLookup, standingKey) : undefined,
      ...authority.from(snapshot),
      usage: Object.fromEntries(counters.map(([id, key]) => [id, snapshot.get(usageLookup, key)])),
      history: stream ? snapshot.get(wholeStream, stream) : undefined
    })
  }
}

/** The streams that a call's claim appends to, and that other commands append to as well. */
export const countersOf = ({
  call,
  authority: { chain }
}: Readonly<{ call: Call; authority: Authority }>): ReadonlyArray<string> => [
  ...[...(chain ? budgetsOf(chain) : []), ...(call.ruling?.counters ?? [])].map(({ id }) => id),
  ...(mayUseStanding(call) ? [standingKeyOf(call.caller, call.action, call)] : [])
]
