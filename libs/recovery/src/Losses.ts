// Which lost entries call for something to be done. Only what narrows authority or removes contents does: an export is
// only a file, and must not be able to grant anything. No I/O.
import { leftNoEffectAt } from "@countersign/actions"
import type { Entry } from "@countersign/model"
import { Array as Arr } from "effect"

/** For each kind of stream: the events that, as its last, leave it narrower than the ledger now has it. */
const narrowing = {
  token: ["Revoked"],
  delegation: ["Revoked"],
  standing: ["Revoked", "Superseded"],
  action: ["Deselected"],
  approval: ["Used", "Denied", "Cancelled", "Superseded"],
  hold: ["Placed"]
} as const

export type Kind = keyof typeof narrowing | "command" | "erasure" | "redaction"

export interface Loss {
  readonly kind: Kind
  readonly entry: Entry
  /** For a command: the latest of its claims that were lost. */
  readonly claim?: Entry | undefined
}

const kindOf = ({ stream }: Entry): string | undefined => stream?.split("/")[0]
const tagOf = ({ event }: Entry): string | undefined => event?._tag

/** These say nothing of where a stream stands. */
const passing: ReadonlyArray<unknown> = ["Extended", "KeyImported", "Reminded"]

const ofStream = (entries: ReadonlyArray<Entry>): ReadonlyArray<Loss> => {
  const entry = entries.findLast((each) => !passing.includes(tagOf(each)))
  const kind = entry && kindOf(entry)
  if (entry === undefined) return []
  if (kind === "command") {
    const claim = entries.findLast((each) => tagOf(each) === "Started")
    // A late word on an earlier claim leaves the latest where it was.
    const isStale = claim !== undefined && entry !== claim && entry.causationActionId !== claim.id
    const last = isStale ? claim : entry
    return leftNoEffectAt(last) || (claim ?? last).actionKind === "read" ? [] : [{ kind, entry: last, claim }]
  }
  const events: ReadonlyArray<unknown> | undefined = Object.entries(narrowing).find(([name]) => name === kind)?.[1]
  return events?.includes(tagOf(entry)) ? [{ kind: kind as Kind, entry }] : []
}

const isErasure = (entry: Entry): boolean =>
  entry.actionName === "countersign.erasure.requested" && tagOf(entry) === "Requested"

/** `lost` is oldest first. What stops work comes first, and holds and erasures last, in the order in which they were. */
export const lossesIn = (lost: ReadonlyArray<Entry>): ReadonlyArray<Loss> => {
  const streams = Arr.groupBy(
    lost.filter(({ stream }) => stream !== null),
    ({ stream }) => stream as string
  )
  const erasures = new Map<string | null, Loss>(
    lost.filter(isErasure).map((entry) => [entry.id, { kind: "erasure", entry }])
  )
  // Retention does its own work again, and so does an erasure.
  const redactions = lost.filter(
    (entry) =>
      kindOf(entry) === "payload" &&
      (entry.event?.cause === "request" || entry.event?.cause === "subject") &&
      !erasures.has(entry.causationActionId)
  )
  const rank = ({ kind, entry }: Loss): string =>
    `${kind === "command" ? 1 : ["hold", "erasure", "redaction"].includes(kind) ? 2 : 0}${entry.occurredAt}${entry.id}`
  return [
    ...Object.values(streams).flatMap((entries) =>
      ofStream(entries.toSorted((a, b) => Number(a.streamVersion) - Number(b.streamVersion)))
    ),
    ...erasures.values(),
    ...redactions.map((entry): Loss => ({ kind: "redaction", entry }))
  ].sort((a, b) => (rank(a) < rank(b) ? -1 : 1))
}
