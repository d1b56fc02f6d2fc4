import { setTimeout } from "node:timers/promises"
import { errorText } from "@countersign/model"
import { withOwnTypes } from "@countersign/sql"
import { Predicate } from "effect"
import type pg from "pg"

const attempts = 8

const lostRace = "40001"
/** After these, graphile-worker would try again for hours, during which it neither reports nor stops. */
const outages: ReadonlyArray<unknown> = ["57P03", "ETIMEDOUT", "EHOSTUNREACH"]

/**
 * The pool as graphile-worker gets it: a statement that loses a race is sent again. Where the default isolation level
 * is serializable, the statement that ends a job can lose to one that looks for the next. graphile-worker 0.17 does not
 * send it again, and gives up its run with the job still locked. Each of its statements is a transaction by itself.
 */
export const queuePool = (pool: pg.Pool): pg.Pool =>
  withOwnTypes(pool, async (send) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await send()
      } catch (error) {
        const code = Predicate.hasProperty(error, "code") ? error.code : undefined
        if (outages.includes(code)) throw new Error(errorText(error), { cause: error })
        if (code !== lostRace || attempt === attempts) throw error
        await setTimeout(Math.random() * 5 * 2 ** attempt)
      }
    }
  })
