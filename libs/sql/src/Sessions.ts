import * as SqlClient from "@effect/sql/SqlClient"
import { Context, Data, Effect, Exit, Option } from "effect"
import { constVoid, identity } from "effect/Function"
import type pg from "pg"
import { controlsTransaction } from "./TransactionControl.js"

/** The part of a `pg` client that Countersign needs in order to work inside its transaction. */
export interface Queryable {
  query(statement: { text: string; values?: Array<unknown> }): Promise<{ rows: Array<unknown> }>
}

export interface Statement {
  readonly text: string
  readonly values?: ReadonlyArray<unknown>
  readonly name?: string | undefined
  readonly rowMode?: "array"
}

/** `connect`: nothing was sent. `transaction`: ours to explain, in `cause`. `statement`: the driver's own error. */
export class SqlFailure extends Data.TaggedError("SqlFailure")<{
  readonly stage: "connect" | "transaction" | "statement"
  readonly cause: unknown
}> {}

/** One level of a transaction. */
interface Frame {
  readonly client: Queryable
  /** Ends the connection. Absent when the client is the caller's own. */
  readonly destroy: (() => void) | undefined
  readonly depth: number
  /**
   * Held for one statement, or for the whole of a nested transaction. Savepoints are a stack, so work that ran
   * beside a nested transaction would be rolled back with it.
   */
  readonly turn: Effect.Semaphore
  open: boolean
}

export interface Sessions {
  /** Runs in the current transaction, or alone on a pooled connection. */
  readonly run: (statement: Statement) => Effect.Effect<pg.QueryResult, SqlFailure>
  /** The same for the application's own SQL, which must not end a transaction that holds a claim. */
  readonly runForeign: Sessions["run"]
  /** `first` is a statement without parameters, which is sent together with BEGIN. */
  readonly transaction: <A, E, R, E2>(
    effect: Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2,
    first?: string
  ) => Effect.Effect<A, E | E2, R>
  /** Makes the caller's own client the current transaction. The caller commits it. */
  readonly join: (client: Queryable) => <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** Runs outside every transaction, this database's or another client's. */
  readonly outside: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly inTransaction: Effect.Effect<boolean>
}

const misuse = (message: string): SqlFailure => new SqlFailure({ stage: "transaction", cause: new Error(message) })

const rolledBack = (): SqlFailure =>
  misuse("The transaction was rolled back, because a statement in it failed and its error was swallowed.")

const newFrame = (client: Queryable, destroy: Frame["destroy"], depth: number): Frame => ({
  client,
  destroy,
  depth,
  turn: Effect.unsafeMakeSemaphore(1),
  open: true
})

const send = (
  { client, destroy }: Pick<Frame, "client" | "destroy">,
  { name, values, ...statement }: Statement
): Effect.Effect<pg.QueryResult, SqlFailure> =>
  Effect.async((resume) => {
    // The caller's own client may be behind a pooler, so it gets no named statements.
    const config = { ...statement, ...(values && { values: [...values] }), ...(name && destroy && { name }) }
    const settled = (async () => client.query(config))().then(
      (result) => resume(Effect.succeed(result as pg.QueryResult)),
      (cause: unknown) => resume(Effect.fail(new SqlFailure({ stage: "statement", cause })))
    )
    // On interruption the connection must be quiet before anything else uses it. A statement that will not finish
    // costs the connection: a cancel request could arrive late and hit the next statement.
    return Effect.promise(() => {
      const timer = destroy && setTimeout(destroy, 1000)
      return settled.finally(() => clearTimeout(timer))
    })
  })

let databases = 0

export const makeSessions = (pool: pg.Pool): Sessions => {
  // A tag of its own: with @effect/sql's one global tag, a client for another database would run on our connection.
  const Current = Context.GenericTag<Frame>(`countersign/Transaction/${databases++}`)
  const joined = new WeakMap<Queryable, Frame>()

  const current: Effect.Effect<Frame | undefined, SqlFailure> = Effect.contextWithEffect(
    (context: Context.Context<never>) => {
      const frame = Option.getOrUndefined(Context.getOption(context, Current))
      if (frame !== undefined || Option.isNone(Context.getOption(context, SqlClient.TransactionConnection))) {
        return Effect.succeed(frame)
      }
      return misuse(
        "This call is inside a transaction that another SqlClient began, and would not commit with it. " +
          "Begin the transaction with the SqlClient that Countersign's layer provides."
      )
    }
  )

  const inTurn = <A, E, R, E2>(
    frame: Frame,
    effect: Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2
  ): Effect.Effect<A, E | E2, R> =>
    frame.turn.withPermits(1)(
      Effect.suspend((): Effect.Effect<A, E | E2, R> =>
        frame.open ? effect : Effect.fail(onFailure(misuse("This work outlived the transaction that started it.")))
      )
    )

  interface Lease extends Pick<Frame, "client"> {
    readonly destroy: () => void
    readonly release: () => void
  }

  const connect = async (): Promise<Lease> => {
    const client = await pool.connect()
    let released = false
    const release = (destroy: boolean): void => {
      if (!released) client.release(destroy)
      released = true
    }
    return { client, destroy: () => release(true), release: () => release(false) }
  }

  /** The wait for a full pool can be interrupted. A connection that arrives after that goes straight back. */
  const withLease = <A, E, R, E2>(
    use: (connection: Lease) => Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2
  ): Effect.Effect<A, E | E2, R> =>
    Effect.acquireUseRelease(
      Effect.sync(() => {
        const lease: { readonly ready: Promise<Lease>; held?: Lease } = { ready: connect() }
        return lease
      }),
      (lease) =>
        Effect.flatMap(
          Effect.tryPromise({
            try: () => lease.ready,
            catch: (cause) => onFailure(new SqlFailure({ stage: "connect", cause }))
          }),
          (connection) => use((lease.held = connection))
        ),
      ({ ready, held }) =>
        Effect.sync(() => (held ? held.release() : void ready.then((late) => late.release(), constVoid)))
    )

  /** The pool cannot yet know that a connection is dying when its last statement fails, so it is not reused. */
  const sendOrDiscard = (connection: Lease, statement: Statement): Effect.Effect<pg.QueryResult, SqlFailure> =>
    Effect.tapError(send(connection, statement), () => Effect.sync(connection.destroy))

  const run: Sessions["run"] = (statement) =>
    Effect.flatMap(current, (frame) =>
      frame === undefined
        ? withLease((connection) => sendOrDiscard(connection, statement), identity)
        : inTurn(frame, send(frame, statement), identity)
    )

  /** Runs `effect` in `frame`, and returns once no other fiber can use the frame. */
  const within = <A, E, R>(frame: Frame, effect: Effect.Effect<A, E, R>): Effect.Effect<Exit.Exit<A, E>, never, R> =>
    Effect.exit(Effect.provideService(effect, Current, frame)).pipe(
      Effect.zipLeft(frame.turn.withPermits(1)(Effect.sync(() => (frame.open = false))))
    )

  // Postgres answers COMMIT with ROLLBACK, and no error, once any statement in the transaction has failed.
  const commit = (connection: Lease): Effect.Effect<unknown, SqlFailure> =>
    Effect.filterOrFail(sendOrDiscard(connection, { text: "commit" }), (done) => done.command === "COMMIT", rolledBack)

  const outermost: Sessions["transaction"] = (effect, onFailure, first) =>
    withLease(
      (connection) =>
        Effect.uninterruptibleMask((restore) =>
          Effect.gen(function* () {
            const begin = sendOrDiscard(connection, { text: first ? `begin; ${first}` : "begin" })
            const work = Effect.zipRight(Effect.mapError(begin, onFailure), effect)
            const exit = yield* within(newFrame(connection.client, connection.destroy, 0), restore(work))
            yield* Exit.isSuccess(exit)
              ? Effect.mapError(commit(connection), onFailure)
              : Effect.ignore(sendOrDiscard(connection, { text: "rollback" }))
            return yield* exit
          })
        ),
      onFailure
    )

  const nested =
    (parent: Frame): Sessions["transaction"] =>
    (effect, onFailure) =>
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          const savepoint = `countersign_${parent.depth}`
          const undo = Effect.ignore(send(parent, { text: `rollback to ${savepoint}; release ${savepoint}` }))
          yield* Effect.mapError(send(parent, { text: `savepoint ${savepoint}` }), onFailure)
          const exit = yield* within(newFrame(parent.client, parent.destroy, parent.depth + 1), restore(effect))
          const keep = Effect.tapError(send(parent, { text: `release ${savepoint}` }), () => undo)
          yield* Exit.isSuccess(exit) ? Effect.mapError(keep, onFailure) : undo
          return yield* exit
        })
      )

  return {
    run,
    runForeign: (statement) =>
      Effect.flatMap(current, (frame) =>
        frame !== undefined && controlsTransaction(statement.text)
          ? misuse(
              "This client is already in a transaction, so it refuses BEGIN, COMMIT and ROLLBACK. " +
                "Return to commit, fail to roll back, or use a savepoint."
            )
          : run(statement)
      ),
    transaction: (effect, onFailure, first) =>
      Effect.flatMap(Effect.mapError(current, onFailure), (parent) => {
        if (parent === undefined) return outermost(effect, onFailure, first)
        const work = first ? Effect.zipRight(Effect.mapError(run({ text: first }), onFailure), effect) : effect
        return inTurn(parent, nested(parent)(work, onFailure), onFailure)
      }),
    join: (client) => {
      const frame = joined.get(client) ?? newFrame(client, undefined, 0)
      joined.set(client, frame)
      // Inside a savepoint on this client, the outer frame's turn is taken, and waiting for it would never end.
      return (effect) =>
        Effect.flatMap(Effect.serviceOption(Current), (ambient) =>
          Option.exists(ambient, (inner) => inner.client === client)
            ? effect
            : Effect.provideService(effect, Current, frame)
        )
    },
    outside: <A, E, R>(effect: Effect.Effect<A, E, R>) =>
      Effect.mapInputContext(
        effect,
        (context: Context.Context<R>) =>
          Context.omit(Current, SqlClient.TransactionConnection)(context) as Context.Context<R>
      ),
    inTransaction: Effect.match(current, { onFailure: () => true, onSuccess: (frame) => frame !== undefined })
  }
}
