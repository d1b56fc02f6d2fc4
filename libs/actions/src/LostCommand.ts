// A command whose last entries a failover or a restore has lost, and how it is kept from running again. No I/O.
import { advance, type Change, combine, fold, type History, idOfStream } from "@countersign/ledger"
import { type Actor, type Draft, type Entry, newId } from "@countersign/model"
import { Struct } from "effect"
import { commandOf, eventOf, leftNoEffect, markedUnknown, openClaims, resolved, type Started } from "./Command.js"

export interface LostCommand {
  /** The latest of its claims that were lost. There is none if only an outcome was. */
  readonly claim: Entry | undefined
  /** The last of its entries that were lost. */
  readonly last: Entry
}

export interface StandIn {
  /** `ran_again` came too late. `happened` and `unknown` are what a repeat is now told. */
  readonly state: "happened" | "unknown" | "ran_again" | "settled"
  readonly change: Change
}

type Claim = Draft & { readonly event: Started }

/** A lost claim without what was lost with it: its contents, and its uses of limits. */
export const bareClaim = (claim: Draft): Claim => ({
  ...claim,
  payloads: null,
  mutationDetail: null,
  event: Struct.omit(eventOf(claim) as Started, "limits")
})

/** It has the lost claim's key, fingerprint and authority, and gives no attempt a claim. */
const copyOf = (claim: Entry): Claim => {
  const bare = bareClaim(claim)
  const { remote, external } = bare.event
  const event = {
    ...bare.event,
    // A database effect was lost with its claim, but its caller was told otherwise. So it too is for a person.
    external: external || remote === undefined,
    recovers: claim.id,
    ...(remote && { remote: Struct.omit(remote, "attempt") })
  }
  return { ...bare, id: newId(), reportedAt: claim.occurredAt, event }
}

/**
 * An export is only a file, so it never makes a command `succeeded`. An outside effect that it shows as done is resolved
 * as `happened` in the operator's name, and any other becomes an unknown outcome.
 */
export const standIn = ({ claim: lost, last }: LostCommand, history: History, operator: Actor): StandIn => {
  const command = commandOf(history)
  const stands = command !== undefined && !leftNoEffect(command)
  if (stands && command.claim.event?.recovers === undefined) {
    const lostFrom = Number((lost ?? last).streamVersion)
    if (Number(command.claim.streamVersion) >= lostFrom) return { state: "ran_again", change: combine() }
  }
  if (stands && (command.result ?? command.resolution)) return { state: "settled", change: combine() }
  const original = lost ?? command?.claim
  if (original === undefined) return { state: "settled", change: combine() }

  const copy = stands ? undefined : copyOf(original)
  const claim = copy ?? (command?.claim as Entry)
  const happened =
    original.event?.external === true && (last.event?._tag === "Succeeded" || last.event?.outcome === "happened")
  const reason = `An export has its entry ${last.id}, which was lost.`
  const marked = copy?.event.external ? [markedUnknown(claim, operator, "was lost in a failover or a restore")] : []
  const ending = happened ? [resolved(claim, operator, { outcome: "happened", reason })] : marked
  const stream = fold(openClaims, idOfStream(last.stream as string), history)
  return {
    state: happened ? "happened" : "unknown",
    change: advance(openClaims, stream, [...(copy ? [copy] : []), ...ending])
  }
}
