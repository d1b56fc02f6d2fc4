import {
  forgetOldest,
  fresh,
  parseUntrusted,
  remembered,
  scopeOf,
  type SessionKey,
  type SessionState
} from "@countersign/envelope"
import { endsOf, entriesOf, fold, Journal, type Loaded, type Lookup, streamOf } from "@countersign/ledger"
import {
  Cursor,
  defaultOrganization,
  Identifier,
  maybe,
  type Page,
  pageFields,
  type PayloadReference,
  type Unavailable
} from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database, equalities, keyset, parameters, selectList, toPage } from "@countersign/sql"
import { Chunk, Effect, Either, Option, Schema, Stream } from "effect"
import { type ControlledSession, listed, type ListedSession, type Order } from "./Control.js"
import { type Issued, issuedOf, issuerKind, issuerStream } from "./IssuedEntries.js"
import { envelopeSessions, sessionId, SessionRecord } from "./SessionEntries.js"

const filters = { state: maybe(SessionRecord.fields.state), workerSession: maybe(Identifier), task: maybe(Identifier) }

export const SessionQuery = Schema.Struct({
  ...filters,
  ...pageFields,
  cursor: maybe(Cursor((id) => /^[0-9a-f]{32}$/.test(id)))
})
export type SessionQuery = typeof SessionQuery.Encoded

const decodeRow = Schema.decodeUnknownSync(SessionRecord)

/** Room for a block and its clearing beside each envelope that is remembered. */
const recentEvents = 4 * remembered

/** By `sessionId`. */
const sessionLookup: Lookup<Loaded<SessionRecord>> = {
  entries: endsOf(`'${envelopeSessions.kind}/' || wanted.key`),
  fold: (id, history) => fold(envelopeSessions, id, history)
}

export interface Control {
  readonly loaded: Loaded<SessionRecord>
  readonly session: ControlledSession | undefined
  readonly issued: Issued
}

/** A session, and what has been issued for it. By `sessionId`. */
export const controlLookup: Lookup<Control> = {
  entries: `${sessionLookup.entries}
    union all (${entriesOf(`'${issuerKind}/' || wanted.key`)} order by stream_version desc limit 1)`,
  fold: (id, { now, entries }) => {
    const own = streamOf(envelopeSessions, id)
    const loaded = sessionLookup.fold(id, { now, entries: entries.filter(({ stream }) => stream === own) })
    const issued = issuedOf(entries.find(({ stream }) => stream !== own))
    return { loaded, issued, session: loaded.state && { order: issued.order, ...loaded.state } }
  }
}

export interface IssuedEnvelope {
  /** Its place among those issued for this worker and task, from 1. */
  readonly position: number
  /** As untrusted as any other text, until a session has received it. */
  readonly wire: string
}

type Applied = Pick<SessionRecord, "organizationId" | "workerSession" | "task" | "lastSequence">

/** Each may be a mebibyte. */
const fetchRows = 16

/**
 * The next envelopes of stream $1 past position $2 with a sequence above $3. Sequences may be in any order, but each
 * event also has the highest so far. So a search finds the last position up to which nothing waits, in steps back from
 * the end that double: it reads one entry when nothing waits, however long the session is.
 */
const nextWaiting = `
  with recursive search (low, high, reach) as (
    (select $2::bigint, stream_version::bigint, 0::bigint from countersign.entries where stream = $1
     order by entries.stream_version desc limit 1)
    union all
    select case when applied then probe else low end, case when applied then high else probe - 1 end,
      least(2 * reach + 1, high)
    from search, lateral (select greatest((low + high + 1) / 2, high - reach) as probe) as next,
      lateral (select (event ->> 'lastSequence')::numeric <= $3 as applied from countersign.entries
        where stream = $1 and stream_version = probe limit 1) as probed
    where low < high
  )
  select stream_version as position, payloads -> 0 as kept from countersign.entries
  where stream = $1 and stream_version > (select max(low) from search) and (event ->> 'sequence')::numeric > $3
  order by stream_version limit ${fetchRows}`

export class SessionReader extends Effect.Service<SessionReader>()("countersign/SessionReader", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const payloads = yield* Payloads

    const load = (organizationId: string, key: SessionKey): Effect.Effect<Loaded<SessionRecord>, Unavailable> =>
      journal.find(sessionLookup, sessionId(organizationId, key))

    /** Undefined once it has been erased. */
    const wire = (organizationId: string, kept: PayloadReference): Effect.Effect<string | undefined, Unavailable> =>
      Effect.map(payloads.read(organizationId, kept), (retained) =>
        retained._tag === "Found" ? String(retained.value) : undefined
      )

    /** The next envelopes past a position that are above the session's last sequence. */
    const fetch = (session: Applied, after: number): Effect.Effect<ReadonlyArray<IssuedEnvelope>, Unavailable> =>
      Effect.gen(function* () {
        const found: Array<IssuedEnvelope> = []
        // An erased envelope is passed over, and must not make a page look like the last.
        for (let from = after; ;) {
          const rows = yield* database.prepared<{ position: number; kept: PayloadReference }>(nextWaiting, [
            issuerStream(session.organizationId, session),
            from,
            session.lastSequence
          ])
          for (const { position, kept } of rows) {
            const text = yield* wire(session.organizationId, kept)
            if (text !== undefined) found.push({ position, wire: text })
            from = position
          }
          if (found.length > 0 || rows.length < fetchRows) return found
        }
      })

    const waiting = (session: Applied, after: number): Stream.Stream<IssuedEnvelope, Unavailable> =>
      Stream.paginateChunkEffect(after, (from) =>
        Effect.map(fetch(session, from), (page) => [
          Chunk.fromIterable(page),
          Option.fromNullable(page.at(-1)?.position)
        ])
      )

    /** The limits are in the entry, so they hold even if the note is gone. */
    const noteOf = ({ organizationId, envelope }: SessionRecord): Effect.Effect<string, Unavailable> =>
      Effect.map(envelope ? wire(organizationId, envelope) : Effect.succeed(undefined), (text = "") =>
        Either.match(parseUntrusted(text), { onLeft: () => "", onRight: (parsed) => scopeOf(parsed.envelope).note })
      )

    /** All that the protocol's rules need. */
    const stateOf = (loaded: Loaded<SessionRecord>): Effect.Effect<SessionState | undefined, Unavailable> =>
      Effect.gen(function* () {
        const session = loaded.state
        if (session === undefined) return undefined
        const state: SessionState = {
          ...fresh(session),
          leaseGeneration: BigInt(session.leaseGeneration),
          expectedIssuerSession: session.expectedIssuerSession,
          lastSequence: BigInt(session.lastSequence),
          lastAppliedId: session.lastAppliedId,
          blockReason: session.blockReason,
          scope: session.scope && { ...session.scope, note: yield* noteOf(session) }
        }
        const seen = yield* database.prepared<{ id: string; digest: string; nonce: string | null }>(
          `select event #>> '{session,lastAppliedId}' as id, event ->> 'digest' as digest, event ->> 'nonce' as nonce
           from countersign.entries where stream = $1 and stream_version between $2 and $3 and event ? 'digest'
           order by stream_version`,
          [streamOf(envelopeSessions, loaded.id), loaded.version - recentEvents, loaded.version]
        )
        for (const { id, digest, nonce } of seen) {
          if (nonce === null) {
            forgetOldest(state.blockers.add(digest))
          } else {
            forgetOldest(state.seenIds.set(id, digest))
            forgetOldest(state.seenNonces.add(nonce))
          }
        }
        return state
      })

    const list = (query: typeof SessionQuery.Type): Effect.Effect<Page<ListedSession>, Unavailable> => {
      const { bind, values } = parameters()
      const conditions = [
        `s.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
        ...equalities(bind, "s", filters, query)
      ]
      const text = `select ${selectList("s", Object.keys(SessionRecord.fields))},
          (select event -> 'order' from countersign.entries where stream = '${issuerKind}/' || s.id
           order by stream_version desc limit 1) as "order"
        from countersign.envelope_sessions as s
        where ${conditions.join(" and ")} ${keyset(bind, "s.opened_at", "s.id", query)}`
      return Effect.map(database.query<{ order: Order | null }>(text, values), (rows) =>
        toPage(
          rows.map((row) => listed(decodeRow(row), row.order ?? undefined)),
          query,
          (session) => ({ time: session.openedAt, id: sessionId(session.organizationId, session) })
        )
      )
    }

    return { load, stateOf, fetch, waiting, list }
  })
}) {}
