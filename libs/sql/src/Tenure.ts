// How long a transaction may hold its locks. Postgres enforces it, since the process may have been stopped. It is all
// SET LOCAL, which holds through a pooler, and it travels with BEGIN and COMMIT.
import type { Connection } from "./Driver.js"

export interface Deadline {
  /** Negative once it has passed. */
  readonly millisLeft: () => number
}

export interface Bounds {
  /** For how long a transaction of ours may show no sign of life. */
  readonly idleMillis: number
  /** Elsewhere, Postgres logs a complaint each time that `tcp_user_timeout` is set. */
  readonly onLinux: boolean
}

export interface Tenure {
  /** The transaction's connection. While its user is quiet, it shows Postgres that this process is running. */
  readonly connection: Connection
  /** Starts that, and gives the statements to send before any lock is taken. */
  readonly hold: (deadline: Deadline | undefined) => string
  readonly end: () => void
}

/** So that a process that is running notices its deadline before Postgres does, and can say so. */
const graceMillis = 1000
const tightenEveryMillis = 1000

export const pastDeadlineState = "CS408"

const allowance = (deadline: Deadline): number => Math.ceil(Math.max(deadline.millisLeft(), 0)) + graceMillis

/** A statement runs on when its process is stopped. A stricter limit, the role's or the handler's own, stays. */
export const limitStatements = (deadline: Deadline): string =>
  `select set_config('statement_timeout', least(${allowance(deadline)},
     nullif(extract(epoch from current_setting('statement_timeout')::interval) * 1000, 0))::integer::text, true)`

/** For the message that has COMMIT, which may arrive any time after we last looked at the clock. */
export const refuseIfLate = (deadline: Deadline, begunAt: number): string => {
  const millis = Math.ceil(performance.now() - begunAt + deadline.millisLeft())
  return `do $$ begin if pg_catalog.clock_timestamp() > pg_catalog.transaction_timestamp() + interval '${millis} ms' then
    raise 'The transaction is past its deadline.' using errcode = '${pastDeadlineState}'; end if; end $$`
}

export const makeTenure = (connection: Connection, { idleMillis, onLinux }: Bounds): Tenure => {
  let deadline: Deadline | undefined
  let timer: NodeJS.Timeout | undefined
  let busy = false
  let due = false
  let held: (() => void) | undefined

  // The second is for a backend that is stuck sending rows that no one reads, which is neither idle nor cancellable.
  const limits = (): string => {
    const millis = deadline ? allowance(deadline) : idleMillis
    const idle = `set local idle_in_transaction_session_timeout = ${millis}`
    return onLinux ? `${idle}; set local tcp_user_timeout = ${Math.max(millis, idleMillis)}` : idle
  }

  const query: Connection["query"] = (statement, done) => {
    if (busy) return void (held = () => query(statement, done))
    busy = true
    connection.query(statement, (answer) => {
      busy = false
      const next = held
      held = undefined
      if (next) next()
      else if (due) renew()
      done(answer)
    })
  }

  // If it fails, so does the next statement.
  const renew = (): void => {
    due = busy
    if (!busy) query({ text: deadline ? `${limits()}; ${limitStatements(deadline)}` : limits() }, () => {})
  }

  const end = (): void => {
    clearInterval(timer)
    due = false
  }

  return {
    connection: { ...connection, query },
    hold: (given) => {
      end()
      deadline = given
      timer = setInterval(renew, deadline ? tightenEveryMillis : idleMillis / 3).unref()
      return limits()
    },
    end
  }
}
