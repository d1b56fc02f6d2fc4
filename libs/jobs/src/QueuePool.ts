import { setTimeout } from "node:timers/promises"
import { errorText } from "@countersign/model"
import { Predicate } from "effect"
import type pg from "pg"

const attempts = 8

const lostRace = (error: unknown): boolean => Predicate.hasProperty(error, "code") && error.code === "40001"

/** graphile-worker goes by an error's code to try again for hours, during which it neither reports nor stops. */
const giveUp = (error: unknown): never => {
  throw new Error(errorText(error))
}

const timedOut = (error: unknown): boolean =>
  Predicate.hasProperty(error, "code") && (error.code === "ETIMEDOUT" || error.code === "EHOSTUNREACH")

/** `target` with one method replaced. The others still act on `target` itself. */
const replacing = <T extends object>(target: T, name: keyof T, method: unknown): T =>
  new Proxy(target, {
    get: (_, key) => {
      const member: unknown = key === name ? method : Reflect.get(target, key)
      return Predicate.isFunction(member) ? member.bind(target) : member
    }
  })

const patient = (client: pg.PoolClient): pg.PoolClient =>
  replacing(client, "query", async (statement: string | pg.QueryConfig, values?: Array<unknown>) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await client.query(statement, values)
      } catch (error) {
        if (timedOut(error)) giveUp(error)
        if (!lostRace(error) || attempt === attempts) throw error
        await setTimeout(Math.random() * 5 * 2 ** attempt)
      }
    }
  })

/**
 * The pool as graphile-worker gets it: a statement that loses a race is sent again. Where the default isolation level
 * is serializable, the statement that ends a job can lose to one that looks for the next. graphile-worker 0.17 does not
 * send it again, and gives up its run with the job still locked. Each of its statements is a transaction by itself.
 */
export const queuePool = (pool: pg.Pool): pg.Pool =>
  // Only the connection that listens is asked for with a callback.
  replacing(pool, "connect", (callback?: Parameters<pg.Pool["connect"]>[0]) =>
    callback === undefined ? pool.connect().then(patient, giveUp) : pool.connect(callback)
  )
