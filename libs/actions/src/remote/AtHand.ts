// The claims that this process has just made, so that the report of a success need not read them back.
import type { History } from "@countersign/ledger"
import type { Entry } from "@countersign/model"
import { Context } from "effect"

interface Kept {
  /** For a command's first claim, once it is committed. */
  readonly keep: (commandId: string, claim: Entry) => void
  /** The history as it was at the claim, once. An append after it is refused if the stream has grown since. */
  readonly take: (commandId: string) => History | undefined
}

export class AtHand extends Context.Tag("countersign/AtHand")<AtHand, Kept>() {}

/** Past this, the oldest is forgotten. Its report reads the history, as a report to another process does. */
const mostClaims = 1000

export const makeAtHand = (): Kept => {
  const claims = new Map<string, Entry>()
  return {
    keep: (commandId, claim) => {
      if (claims.set(commandId, claim).size > mostClaims) claims.delete(claims.keys().next().value as string)
    },
    take: (commandId) => {
      const claim = claims.get(commandId)
      claims.delete(commandId)
      return claim && { entries: [claim], now: claim.occurredAt }
    }
  }
}
