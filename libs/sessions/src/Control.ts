// What an operator has ordered for a session, and what that comes to beside the scope that the session has applied.
import { type Bounds, confinement } from "@countersign/envelope"
import type { SessionRecord } from "./SessionEntries.js"

export interface Limits {
  readonly stopped: boolean
  /** Null for any package. A stopped worker keeps its list, to go on under. */
  readonly packages: ReadonlyArray<string> | null
}

/** The limits of an operator's latest correction, with the sequence of its envelope. */
export interface Order extends Limits {
  readonly sequence: string
}

export interface ControlledSession extends SessionRecord {
  readonly order?: Order | undefined
}

/** The protocol reads an empty list as no limit, so a stop is a list of this alone. */
export const noPackage = "(stopped)"

export const boundsOf = ({ stopped, packages }: Limits): Bounds => ({
  exclusive: stopped || packages !== null,
  packageAllowlist: stopped ? [noPackage] : (packages ?? [])
})

export const limitsOf = (scope: Bounds | null): Limits => {
  const packages = confinement(scope)
  const stopped = packages?.length === 1 && packages[0] === noPackage
  return { stopped, packages: stopped ? null : packages }
}

const orderFrom = ({ order }: ControlledSession, sequence: bigint): Order | undefined =>
  order && BigInt(order.sequence) >= sequence ? order : undefined

const waitingOrder = (session: ControlledSession): Order | undefined =>
  orderFrom(session, BigInt(session.lastSequence) + 1n)

/**
 * A call must be within each of these. An order counts from the moment that it is on record, so it holds for a worker
 * that never receives it, and for one that rejects it.
 */
export const limitsInForce = (session: ControlledSession): ReadonlyArray<Limits> => {
  const waiting = waitingOrder(session)
  return waiting ? [limitsOf(session.scope), waiting] : [limitsOf(session.scope)]
}

/** The operator's last word, unless a later envelope has replaced it. */
export const latestLimits = (session: ControlledSession): Limits => {
  const { stopped, packages } = orderFrom(session, BigInt(session.lastSequence)) ?? limitsOf(session.scope)
  return { stopped, packages }
}

export const isStopped = (session: ControlledSession): boolean => limitsInForce(session).some(({ stopped }) => stopped)

/** A session in a list, with the limits that it is under or was last sent. */
export interface ListedSession extends SessionRecord, Limits {
  /** The worker has not applied an operator's latest correction. */
  readonly correctionWaits: boolean
}

export const listed = (record: SessionRecord, order: Order | undefined): ListedSession => {
  const session = { ...record, order }
  return { ...record, ...latestLimits(session), correctionWaits: waitingOrder(session) !== undefined }
}
