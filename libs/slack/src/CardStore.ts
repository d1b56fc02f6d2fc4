// The table of cards. It says what Slack shows, and decides nothing: a press goes to the ledger.
import type { Approval } from "@countersign/approvals"
import type { Timestamp, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"

export interface CardKey {
  readonly channel: string
  readonly approvalId: string
}

export interface Card extends CardKey {
  readonly organizationId: string
  readonly ts: string | null
  /** In seconds, as Slack counts them. */
  readonly triedAt: number | null
  readonly digest: string | null
  readonly whole: boolean
  readonly payloads: ReadonlyArray<string>
  readonly step: number
  /** How many events its request had when this was read. */
  readonly events: number
  /** The database's time then, in milliseconds. */
  readonly now: number
}

/** What a card was made to show, and when to look at it again. */
export interface Drawn extends Pick<Card, "digest" | "whole" | "payloads"> {
  readonly ts: string
  readonly watched: boolean
  readonly dueAt: Timestamp | null
}

type Stored<A = unknown> = Effect.Effect<A, Unavailable, Database>

/** Those of the request and of its command. A count, unlike a cursor, cannot pass one that commits late. */
const events = `(select count(*)::integer from countersign.entries as e
  where e.approval_id = c.approval_id collate "default" and e.stream is not null)`

const erased =
  "exists (select from countersign.payload_states as p where p.id = any(c.payloads) and p.status <> 'kept')"

const first = (rest: string, values: ReadonlyArray<unknown>): Stored<Card | undefined> =>
  Effect.flatMap(Database, ({ query }) =>
    query<Card>(
      `select channel, approval_id as "approvalId", organization_id as "organizationId", ts, digest, whole, payloads, step,
         extract(epoch from tried_at)::float8 as "triedAt", ${events} as events,
         extract(epoch from now())::float8 * 1000 as now
       from (select * from countersign.slack_cards where ${rest} limit 1) as c`,
      values
    )
  ).pipe(Effect.map(([card]) => card))

const set = ({ channel, approvalId }: CardKey, changes: string, ...values: ReadonlyArray<unknown>): Stored =>
  Effect.flatMap(Database, ({ query }) =>
    query(`update countersign.slack_cards set ${changes} where channel = $1 and approval_id = $2`, [
      channel,
      approvalId,
      ...values
    ])
  )

/** A request with no card here gets one. For one that has, a later `step` is a reminder. */
export const want = (channel: string, { id, organizationId }: Approval, step: number): Stored =>
  Effect.flatMap(Database, ({ query }) =>
    query(
      `insert into countersign.slack_cards as c (channel, approval_id, organization_id, step) values ($1, $2, $3, $4)
       on conflict (channel, approval_id) do update
       set step = excluded.step, remind_at = case when c.ts is not null then now() end where c.step < excluded.step`,
      [channel, id, organizationId, step]
    )
  )

export const find = ({ channel, approvalId }: CardKey): Stored<Card | undefined> =>
  first("channel = $1 and approval_id = $2", [channel, approvalId])

/** A card that is still to be posted, or else one with a reminder. */
export const nextToPost = (channel: string): Stored<Card | undefined> =>
  first(
    `channel = $1 and (ts is null and due_at <= now() or remind_at <= now())
     order by ts is not null, failures, coalesce(remind_at, due_at)`,
    [channel]
  )

export const nextToUpdate = (channels: ReadonlyArray<string>): Stored<Card | undefined> =>
  first("channel = any($1) and ts is not null and due_at <= now() order by failures, due_at", [channels])

const markDue =
  (condition: string) =>
  (channels: ReadonlyArray<string>): Stored =>
    Effect.flatMap(Database, ({ query }) =>
      query(
        `update countersign.slack_cards set due_at = now() where (channel, approval_id) in (
           select channel, approval_id from countersign.slack_cards as c
           where channel = any($1) and ts is not null and failures = 0 and (due_at is null or due_at > now())
             and ${condition}
           for update skip locked)`,
        [channels]
      )
    )

export const markChanged = markDue(`watched and (seen <> ${events} or ${erased})`)

export const markErased = markDue(`payloads <> '{}' and ${erased}`)

/** Someone is looking at it, so it goes before any backlog. */
export const hurry = (card: CardKey): Stored =>
  set(card, "due_at = case when ts is null then due_at else 'epoch' end, failures = 0")

/** Before a call, in case we never hear its answer. Until then the card may show the old or the new. */
export const sending = (card: Card, { payloads }: Pick<Card, "payloads">): Stored =>
  set(card, "digest = null, payloads = $3, tried_at = case when ts is null then now() end", [
    ...new Set([...card.payloads, ...payloads])
  ])

export const notPosted = (card: CardKey): Stored => set(card, "tried_at = null")

export const found = (card: CardKey, ts: string): Stored =>
  set(card, "ts = $3, tried_at = null, failures = 0, due_at = now()", ts)

export const drawn = (card: Card, { ts, digest, whole, payloads, watched, dueAt }: Drawn): Stored =>
  set(
    card,
    "ts = $3, digest = $4, whole = $5, payloads = $6, watched = $7, due_at = $8, seen = $9, tried_at = null, failures = 0",
    ...[ts, digest, whole, payloads, watched, dueAt, card.events]
  )

/** The wait doubles from `millis`, up to five minutes. */
export const putOff = (card: CardKey, millis: number): Stored =>
  set(
    card,
    "failures = failures + 1, due_at = now() + least($3 * 2 ^ least(failures + 1, 20), 300000) * interval '1 millisecond'",
    millis
  )

export const reminded = (card: Card): Stored =>
  set(card, "remind_at = case when step > $3 then remind_at end", card.step)

export const putOffReminder = (card: CardKey): Stored => set(card, "remind_at = now() + interval '1 minute'")

export const forget = ({ channel, approvalId }: CardKey): Stored =>
  Effect.flatMap(Database, ({ query }) =>
    query("delete from countersign.slack_cards where channel = $1 and approval_id = $2", [channel, approvalId])
  )

/** For waits that were set while the database's clock was ahead: none above is this long. */
export const cardRepairs: ReadonlyArray<string> = [
  "update countersign.slack_cards set due_at = now() where (ts is null or failures > 0) and due_at > now() + interval '10 minutes'",
  "update countersign.slack_cards set remind_at = now() where remind_at > now() + interval '10 minutes'"
]
