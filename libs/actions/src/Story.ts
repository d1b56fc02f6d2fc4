// The entries that belong together: a request and its votes, the claim, the outcome, and what was later done about it.
import { entryColumns, positionOf } from "@countersign/ledger"
import { comparePositions, type Entry, isUuid, type Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Effect } from "effect"
import { isClaim } from "./remote/CommandId.js"

export interface Story {
  /** Oldest first, with the entry itself. Reads of payloads are left out. */
  readonly entries: ReadonlyArray<Entry>
  /** False if it was cut short at 200 entries, or at 16 links from the entry. */
  readonly whole: boolean
}

const [mostEntries, mostRounds] = [200, 16]

/** A reversal that a provider ran names that call's claim, and the call has the reversed entry as its target. */
const namedBy = ({ causationActionId, amendsActionId, event, targetType, targetId }: Entry): ReadonlyArray<string> =>
  [
    causationActionId,
    amendsActionId,
    event?.attemptActionId,
    event && targetType === "ledger_entry" && targetId
  ].filter((id): id is string => typeof id === "string" && isUuid(id))

/** Where one cause is common, the planner would take every id for common, and scan in time order. */
const sought = "countersign.index_key(known.id)"

/**
 * The entries in $2, and those that follow from the ones in $3. A recorded cause, such as a nightly job, may have any
 * number of effects that are no part of each other's story, so those are followed only from the entries in $4. The same
 * goes for the commands that one standing approval let through: $5 says that the story is of one of them.
 */
const linked = `
  select ${entryColumns} from (
    select * from countersign.entries where id = any($2::uuid[])
    union all
    select next.* from unnest($3::text[]) as known (id), lateral (
      (select * from countersign.entries where amends_action_id = ${sought}::uuid and organization_id = $1
       order by occurred_at, id limit ${mostEntries})
      union all
      (select * from countersign.entries where causation_action_id = ${sought} and organization_id = $1
         and action_name <> 'countersign.payload.read' and (event is not null or known.id = any($4::text[]))
         and not coalesce(event ->> '_tag' = 'Started' and ($5 or event ? 'standingId'), false)
       order by occurred_at, id limit ${mostEntries})
    ) as next
  ) as e where e.organization_id = $1 limit ${4 * mostEntries}`

const underStanding = (entry: Entry): boolean => isClaim(entry) && entry.event?.standingId !== undefined

/** `causes` are the entry's own. `requestId` is for an entry that names a request, and not that request's entry. */
export const storyOf = (
  database: DatabaseService,
  entry: Entry,
  causes: ReadonlyArray<Entry>,
  requestId: string | undefined
): Effect.Effect<Story, Unavailable> =>
  Effect.gen(function* () {
    const known = new Map([entry, ...causes].map((each) => [each.id, each]))
    let [fresh, whole] = [[...known.values()], true]
    for (let round = 0; fresh.length > 0 && whole; round++) {
      const found = yield* database.query<Entry>(linked, [
        entry.organizationId,
        [...fresh.flatMap(namedBy), requestId ?? []].flat().filter((id) => !known.has(id)),
        fresh.map(({ id }) => id),
        fresh.flatMap((each) => (each.event !== null || each === entry ? each.id : [])),
        [...known.values()].some(underStanding)
      ])
      fresh = [...new Map(found.flatMap((each) => (known.has(each.id) ? [] : [[each.id, each] as const]))).values()]
      const room = round < mostRounds ? mostEntries - known.size : 0
      whole = fresh.length <= room
      for (const each of fresh.slice(0, room)) known.set(each.id, each)
    }
    return { entries: [...known.values()].sort((a, b) => comparePositions(positionOf(a), positionOf(b))), whole }
  })

const holdsInput = ({ event, payloads }: Entry): boolean =>
  event !== null && (payloads ?? []).some(({ payloadKind }) => payloadKind === "command_input")

/** The nearest entry that holds a command's input. Only the ledger's own links lead there, and an amendment's. */
export const commandIn = ({ entries }: Story, entry: Entry, requestId: string | undefined): Entry | null => {
  const byId = new Map<string | null | undefined, Entry>(entries.map((each) => [each.id, each]))
  let at: Entry | undefined = entry
  for (let left = entries.length; at !== undefined && left > 0; left--) {
    if (holdsInput(at)) return at
    at = byId.get(at.event === null ? at.amendsActionId : at.causationActionId)
  }
  return byId.get(requestId) ?? null
}
