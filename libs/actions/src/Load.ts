// Step 2 of a call: what its decision depends on, read in one statement.
import { budgetsOf, chainLookup, type LoadedChain } from "@countersign/access"
import { commandKeyOf, type CommandRequests, requestsOf } from "@countersign/approvals"
import { type History, type Snapshot, streamOf, type Wanted, wholeStream } from "@countersign/ledger"
import type { Caller } from "@countersign/model"
import { sessionId, sessionLookup, type SessionRecord } from "@countersign/sessions"
import type { Call } from "./Call.js"
import { openClaims } from "./Command.js"

/** What can be taken from a caller while it is at work. */
export interface Authority {
  /** Of the caller's delegation, if it acts under one. */
  readonly chain?: LoadedChain | undefined
  /** Of the control session that the caller is bound to. Undefined also when that was never opened. */
  readonly session?: SessionRecord | undefined
}

/** The database's clock comes with each part. */
export interface State extends Authority {
  /** Absent when it was not read. The command is then taken to be new, and its claim cannot commit if it is not. */
  readonly history?: History | undefined
  /** Present for an action with a policy. */
  readonly requests?: CommandRequests | undefined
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
      ...(id ? [[sessionLookup, id] as const] : [])
    ],
    from: ({ get }) => ({
      chain: delegationId ? get(chainLookup, delegationId) : undefined,
      session: id ? get(sessionLookup, id).state : undefined
    })
  }
}

/** `first`: a call's first try leaves out the history, unless it has to read in any case. Most commands are new. */
export const stateOf = (
  { caller, action, control, commandId, commandFingerprint }: Call,
  first: boolean
): Read<State> => {
  const authority = authorityOf(caller, caller.delegation?.id)
  const requests =
    action.policy && requestsOf(commandKeyOf(caller.actor, action, commandFingerprint), control.approvalId)
  const others = [...authority.wanted, ...(requests?.wanted ?? [])]
  const stream = control.idempotencyKey && (!first || others.length > 0) && streamOf(openClaims, commandId)
  return {
    wanted: stream ? [...others, [wholeStream, stream]] : others,
    from: (snapshot) => ({
      requests: requests?.from(snapshot),
      ...authority.from(snapshot),
      history: stream ? snapshot.get(wholeStream, stream) : undefined
    })
  }
}

/** The streams that a claim under this authority appends to, and that other commands append to as well. */
export const countersOf = ({ chain }: Authority): ReadonlyArray<string> =>
  chain ? budgetsOf(chain).map(({ id }) => id) : []
