// The pg driver as effects: sending a statement, and holding a pooled connection.
import { Data, Effect, Exit } from "effect"
import type pg from "pg"

/** The part of a `pg` client that Countersign needs in order to work inside its transaction. */
export interface Queryable {
  query(statement: { text: string; values?: Array<unknown> }): Promise<{ rows: Array<unknown> }>
}

export interface Statement {
  readonly text: string
  readonly values?: ReadonlyArray<unknown>
  readonly name?: string | undefined
  readonly rowMode?: "array"
  readonly types?: pg.CustomTypesConfig | undefined
}

/** `connect`: nothing was sent. `transaction`: ours to explain, in `cause`. `statement`: the driver's own error. */
export class SqlFailure extends Data.TaggedError("SqlFailure")<{
  readonly stage: "connect" | "transaction" | "statement"
  readonly cause: unknown
}> {}

export type Sent = Effect.Effect<pg.QueryResult, SqlFailure>

type Done = (answer: Exit.Exit<pg.QueryResult, SqlFailure>) => void

export interface Connection {
  /** Calls `done` once, and never throws. */
  readonly query: (statement: Statement, done: Done) => void
  /** Ends the connection. Absent when the client is the caller's own. */
  readonly destroy?: () => void
}

export interface Lease extends Required<Connection> {
  readonly release: () => void
}

const failed = (stage: SqlFailure["stage"], cause: unknown): Exit.Exit<never, SqlFailure> =>
  Exit.fail(new SqlFailure({ stage, cause }))

/** The caller's own client may be behind a pooler, so it gets no named statements. */
export const borrow = (client: Queryable): Connection => ({
  query: ({ name: _, ...statement }, done) =>
    void (async () => client.query(statement as pg.QueryConfig))().then(
      (result) => done(Exit.succeed(result as pg.QueryResult)),
      (cause: unknown) => done(failed("statement", cause))
    )
})

const leaseOf = (client: pg.PoolClient): Lease => {
  let released = false
  const release = (destroy: boolean): void => {
    if (!released) client.release(destroy)
    released = true
  }
  return {
    query: (statement, done) => {
      try {
        client.query(statement as pg.QueryConfig, (cause, result) =>
          done(cause ? failed("statement", cause) : Exit.succeed(result))
        )
      } catch (cause) {
        done(failed("statement", cause))
      }
    },
    destroy: () => release(true),
    release: () => release(false)
  }
}

/**
 * Sends a statement, and gives what has to run if its sender is interrupted: the connection must be quiet before
 * anything else uses it. A statement that will not finish costs the connection, since a cancel request could arrive
 * late and hit the next statement.
 */
const start = ({ query, destroy }: Connection, statement: Statement, done: Done): Effect.Effect<void> => {
  let settled = false
  let onSettled: (() => void) | undefined
  query(statement, (sent) => {
    settled = true
    done(sent)
    onSettled?.()
  })
  return Effect.suspend(() =>
    settled
      ? Effect.void
      : Effect.async((resume) => {
          const timer = destroy && setTimeout(destroy, 1000)
          onSettled = () => resume(Effect.sync(() => clearTimeout(timer)))
        })
  )
}

export const send = (connection: Connection, statement: Statement): Sent =>
  Effect.async((resume) => start(connection, statement, resume))

/** The wait for a full pool can be interrupted. A connection that arrives after that goes straight back. */
const onceConnected = <A>(
  pool: pg.Pool,
  use: (lease: Lease, resume: (answer: Effect.Effect<A, SqlFailure>) => void) => Effect.Effect<void>
): Effect.Effect<A, SqlFailure> =>
  Effect.async((resume) => {
    let wanted = true
    let onInterrupt = Effect.void
    pool.connect((cause, client) => {
      if (client === undefined) resume(failed("connect", cause))
      else if (wanted) onInterrupt = use(leaseOf(client), resume)
      else client.release()
    })
    return Effect.suspend(() => {
      wanted = false
      return onInterrupt
    })
  })

/** The pool cannot yet know that a connection is dying when its statement fails, so it is not reused. */
export const sendAlone = (pool: pg.Pool, make: () => Statement): Sent =>
  onceConnected(pool, (lease, resume) => {
    try {
      return start(lease, make(), (sent) => {
        if (Exit.isSuccess(sent)) lease.release()
        else lease.destroy()
        resume(sent)
      })
    } catch (defect) {
      lease.release()
      resume(Effect.die(defect))
      return Effect.void
    }
  })

export const withLease = <A, E, R, E2>(
  pool: pg.Pool,
  use: (lease: Lease) => Effect.Effect<A, E, R>,
  onFailure: (failure: SqlFailure) => E2
): Effect.Effect<A, E | E2, R> =>
  Effect.suspend(() => {
    let held: Lease | undefined
    return onceConnected<Lease>(pool, (lease, resume) => {
      resume(Effect.succeed((held = lease)))
      return Effect.void
    }).pipe(
      Effect.matchEffect({
        onFailure: (failure): Effect.Effect<A, E | E2, R> => Effect.fail(onFailure(failure)),
        onSuccess: use
      }),
      Effect.ensuring(Effect.sync(() => held?.release()))
    )
  })
