// Drizzle and Kysely are known by their shapes, so that neither is a dependency.
import type * as Store from "@countersign/ledger"
import { InvalidInput } from "@countersign/model"
import type { Queryable } from "@countersign/sql"
import { Either, Predicate } from "effect"
import { isInsideTransaction } from "./Bridge.js"

type Rows = PromiseLike<{ rows: Array<unknown> }>

interface DrizzleTransaction {
  execute(query: never): Rows
  rollback(): never
}

interface KyselyTransaction {
  readonly isTransaction: true
  withoutPlugins(): { executeQuery(query: never): Rows }
}

/** A `pg` client after BEGIN, or the transaction that Drizzle (on node-postgres) or Kysely hands to its callback. */
export type TransactionClient = (Queryable & { readonly totalCount?: never }) | DrizzleTransaction | KyselyTransaction

export interface AppendOptions {
  /** The entry commits or rolls back with this transaction. */
  readonly client?: TransactionClient | undefined
}

const overDrizzle = (tx: DrizzleTransaction): Queryable => ({
  query: async ({ text, values = [] }) => {
    try {
      return await tx.execute({ getSQL: () => ({ toQuery: () => ({ sql: text, params: values }) }) } as never)
    } catch (error) {
      // Drizzle's wrapper hides the SQLSTATE, and its message quotes every parameter.
      throw Predicate.hasProperty(error, "params") && Predicate.hasProperty(error, "cause") ? error.cause : error
    }
  }
})

// Plugins such as CamelCasePlugin would rewrite our rows.
const overKysely = (trx: KyselyTransaction): Queryable => ({
  query: async ({ text, values = [] }) =>
    trx.withoutPlugins().executeQuery({
      sql: text,
      parameters: values,
      query: { kind: "RawNode", sqlFragments: [text], parameters: [] },
      queryId: { queryId: "countersign" }
    } as never)
})

const has = (value: unknown, method: string): boolean =>
  Predicate.hasProperty(value, method) && Predicate.isFunction(value[method])

const refuse = (problem: string): Either.Either<never, InvalidInput> =>
  Either.left(new InvalidInput({ field: "client", message: `client ${problem}.` }))

const notAtomic = (what: string, remedy: string): Either.Either<never, InvalidInput> =>
  refuse(`is ${what}, so the entry would not commit with your change. Pass ${remedy}`)

const adapt = (client: unknown): Either.Either<Queryable, InvalidInput> => {
  if (has(client, "executeQuery") && has(client, "withoutPlugins")) {
    return (client as KyselyTransaction).isTransaction
      ? Either.right(overKysely(client as KyselyTransaction))
      : notAtomic("a Kysely database", "the trx of db.transaction().execute")
  }
  if (has(client, "execute") && has(client, "transaction")) {
    return has(client, "rollback")
      ? Either.right(overDrizzle(client as DrizzleTransaction))
      : notAtomic("a Drizzle database", "the tx of db.transaction")
  }
  if (Predicate.hasProperty(client, "totalCount")) return notAtomic("a pool", "a client from pool.connect, after BEGIN")
  return has(client, "query")
    ? Either.right(client as Queryable)
    : refuse("must be a pg client, a Drizzle transaction or a Kysely transaction")
}

// Concurrent appends take turns on a client, which they know by its identity.
const adapted = new WeakMap<TransactionClient, Queryable>()

export interface AppendOneOptions extends AppendOptions, Pick<Store.AppendOneOptions, "attachments"> {}

export const storeOptions = (options: AppendOneOptions = {}): Either.Either<Store.AppendOneOptions, InvalidInput> => {
  // `append(entry, tx)` would otherwise be an append outside the transaction.
  if (["query", "execute", "executeQuery"].some((method) => has(options, method))) {
    return refuse("must be passed as { client }")
  }
  const { client, attachments } = options
  if (client === undefined) {
    // Joining it unasked would be unsafe: a queue or a batch can run one request's append in another's async context.
    return isInsideTransaction()
      ? notAtomic("missing inside a handler's transaction", "{ client }, with the client that the handler was given")
      : Either.right({ attachments })
  }
  const known = adapted.get(client)
  return Either.map(known ? Either.right(known) : adapt(client), (queryable) => {
    adapted.set(client, queryable)
    return { client: queryable, attachments }
  })
}
