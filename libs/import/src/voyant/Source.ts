// Reads a database of @voyant-travel/action-ledger, in one transaction that Postgres does not let write.
import { batchRows } from "@countersign/ledger"
import { errorText, Unavailable } from "@countersign/model"
import { connectElsewhere } from "@countersign/sql"
import { Effect, Option, Predicate, type Redacted, type Scope, Stream } from "effect"
import type pg from "pg"
import type { Source } from "../Import.js"
import type { Item } from "../Item.js"
import * as Queries from "./Queries.js"
import { type Convert, fromApproval, fromDelegation, fromEntry, fromKey, type Row, source } from "./Rows.js"

/** Keys come first, so that a run that is cut short has already put them out of use. */
const passes: ReadonlyArray<readonly [query: string, Convert]> = [
  [Queries.keys, fromKey],
  [Queries.delegations, fromDelegation],
  [Queries.approvals, fromApproval],
  [Queries.entries, fromEntry]
]

// With row security off, a policy that would hide rows is an error. Every row is read, so plans are made for that.
const begin = `begin isolation level repeatable read read only;
  set local timezone = 'UTC'; set local row_security = off; set local cursor_tuple_fraction = 1; set local jit = off`

const unreadable = (error: unknown): Unavailable =>
  Predicate.hasProperty(error, "code") && (error.code === "42P01" || error.code === "42703")
    ? new Unavailable({
        reason: "Schema",
        message: `The source is not a database of @voyant-travel/action-ledger: ${errorText(error)}.`
      })
    : new Unavailable({ reason: "Unreachable", message: `Cannot read the source: ${errorText(error)}.` })

const attempt = <A>(run: () => Promise<A>): Effect.Effect<A, Unavailable> =>
  Effect.tryPromise({ try: run, catch: unreadable })

const connect = (url: Redacted.Redacted): Effect.Effect<pg.Client, Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const client = yield* Effect.mapError(connectElsewhere(url, "Its URL", "countersign import"), ({ message }) =>
      unreadable(message.replace(/\.$/, ""))
    )
    yield* attempt(() => client.query(begin))
    // All at once, so that a table that is missing or forbidden is found before anything is written.
    for (const [at, [query]] of passes.entries()) {
      const rows = `select json_strip_nulls(row_to_json(found)) as row from (${query}) as found`
      yield* attempt(() => client.query(`declare pass_${at} no scroll cursor for ${rows}`))
    }
    return client
  })

/** `organizationId` is for the rows that have none. */
export const voyant = (url: Redacted.Redacted, organizationId: string): Source => {
  const read = (client: pg.Client, at: number, convert: Convert): Stream.Stream<ReadonlyArray<Item>, Unavailable> =>
    Stream.repeatEffectOption(
      attempt(() => client.query<{ row: Row }>(`fetch ${batchRows} from pass_${at}`)).pipe(
        Effect.mapError(Option.some),
        Effect.flatMap(({ rows }) =>
          rows.length === 0
            ? Effect.fail(Option.none())
            : Effect.succeed(rows.flatMap(({ row }) => convert(row, organizationId)))
        )
      )
    )
  const items = Stream.flatMap(Stream.scoped(connect(url)), (client) =>
    Stream.flatMap(Stream.fromIterable(passes.entries()), ([at, [, convert]]) => read(client, at, convert))
  )
  return { name: source, items }
}
