import type { History } from "@countersign/ledger"
import { AuthorizationDenied, type Caller, type Entry, type InProgress, NotFound } from "@countersign/model"
import { Either } from "effect"
import { commandOf, leftNoEffect, unfinished } from "./Command.js"

interface Resolvable {
  readonly claim: Entry
  /** Until now it has counted as having left no effect. */
  readonly givenBack?: boolean
  /** The caller has already said the same, in this entry. */
  readonly earlier?: Entry
}

/** An operator may settle an outside effect that has no outcome after its deadline, or that failed. A success stands. */
export const checkResolvable = (
  entry: Entry,
  history: History,
  { actor }: Caller,
  outcome: string
): Either.Either<Resolvable, AuthorizationDenied | InProgress | NotFound> => {
  const claimId = entry.event?._tag === "Started" ? entry.id : entry.causationActionId
  const command = commandOf(history)
  if (command === undefined || !history.entries.some(({ id }) => id === entry.id)) {
    return Either.left(
      new NotFound({ message: `Entry ${entry.id} is neither the claim of a command nor its outcome.` })
    )
  }
  const { claim, result, resolution } = command
  if (claim.id === claimId && resolution !== undefined && result === undefined) {
    const repeated = resolution.principalId === actor.principalId && resolution.event?.outcome === outcome
    if (repeated) return Either.right({ claim, earlier: resolution })
  }
  const failedOutside = result?.event?._tag === "Failed" && claim.event?.external === true
  if (claim.id !== claimId || resolution !== undefined || (result !== undefined && !failedOutside)) {
    const message = `The outcome of entry ${entry.id} is already on record.`
    return Either.left(new AuthorizationDenied({ reason: "AlreadyResolved", message }))
  }
  const open = result === undefined ? unfinished(command) : undefined
  return open?._tag === "InProgress" ? Either.left(open) : Either.right({ claim, givenBack: leftNoEffect(command) })
}
