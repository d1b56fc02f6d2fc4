// `pg` has one table of type parsers for the whole process, and hosts change it. Our statements bring their own. The
// application's, also those on our pool, go on using the host's.
import { identity, Predicate } from "effect"
import pg from "pg"

type Parse = (text: string) => unknown

// @types/pg describes a later version of this.
const { create } = pg.types.arrayParser as unknown as {
  create: (text: string, each: Parse) => { parse: () => unknown }
}

const bytes: Parse = (text) =>
  text.startsWith("\\x")
    ? Buffer.from(text.slice(2), "hex")
    : Buffer.from(
        text.replace(/\\(\\|\d{3})/g, (_, code: string) =>
          code === "\\" ? code : String.fromCharCode(parseInt(code, 8))
        ),
        "latin1"
      )

/** Each type's OID, and that of its array. Any other type stays text, as `bigint` and `numeric` do. */
const known: ReadonlyArray<readonly [one: number, array: number, Parse]> = [
  [16, 1000, (text) => text === "t"],
  [17, 1001, bytes],
  [20, 1016, identity],
  [21, 1005, Number],
  [23, 1007, Number],
  [25, 1009, identity],
  [26, 1028, Number],
  [114, 199, JSON.parse],
  [700, 1021, Number],
  [701, 1022, Number],
  [1043, 1015, identity],
  [1184, 1185, (text) => new Date(text)],
  [2950, 2951, identity],
  [3802, 3807, JSON.parse]
]

const parsers = new Map(
  known.flatMap(([one, array, parse]): Array<[number, Parse]> => [
    [one, parse],
    [array, (text) => create(text, parse).parse()]
  ])
)

export const ownTypes: pg.CustomTypesConfig = { getTypeParser: (oid: number) => parsers.get(oid) ?? identity }

/** `target` with one method replaced. The others still act on `target` itself. */
const replacing = <T extends object>(target: T, name: keyof T, method: unknown): T =>
  new Proxy(target, {
    get: (_, key) => {
      const member: unknown = key === name ? method : Reflect.get(target, key)
      return Predicate.isFunction(member) ? member.bind(target) : member
    }
  })

/** The pool as graphile-worker gets it. Each wait for a connection and each statement goes through `around`. */
export const withOwnTypes = (pool: pg.Pool, around = <A>(send: () => Promise<A>): Promise<A> => send()): pg.Pool => {
  const wrap = (client: pg.PoolClient): pg.PoolClient =>
    replacing(client, "query", (statement: string | pg.QueryConfig, values?: Array<unknown>) =>
      around(() =>
        client.query({ types: ownTypes, ...(typeof statement === "string" ? { text: statement } : statement) }, values)
      )
    )
  // Only the connection that listens is asked for with a callback, and it reads no rows.
  return replacing(pool, "connect", (callback?: Parameters<pg.Pool["connect"]>[0]) =>
    callback === undefined ? around(() => pool.connect()).then(wrap) : pool.connect(callback)
  )
}
