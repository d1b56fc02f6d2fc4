// Which connection a statement goes to: that of the current transaction, or any in the pool.
import * as SqlClient from "@effect/sql/SqlClient"
import { Context, Effect, Exit, type Fiber, identity } from "effect"
import type pg from "pg"
import {
  borrow,
  type Connection,
  type Lease,
  type Queryable,
  send,
  sendAlone,
  type Sent,
  SqlFailure,
  type Statement,
  withLease
} from "./Driver.js"
import { controlsTransaction } from "./TransactionControl.js"

/** One level of a transaction. */
interface Frame {
  readonly connection: Connection
  readonly depth: number
  /**
   * Held for one statement, or for the whole of a nested transaction. Savepoints are a stack, so work that ran
   * beside a nested transaction would be rolled back with it.
   */
  readonly turn: Effect.Semaphore
  open: boolean
}

export interface Connections {
  /** Runs in the current transaction, or alone on a pooled connection. The statement is made when it can be sent. */
  readonly run: (make: () => Statement) => Sent
  /** The same for the application's own SQL, which must not end a transaction that holds a claim. */
  readonly runForeign: (statement: Statement) => Sent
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

const foreignTransaction = (): SqlFailure =>
  misuse(
    "This call is inside a transaction that another SqlClient began, and would not commit with it. " +
      "Begin the transaction with the SqlClient that Countersign's layer provides."
  )

const newFrame = (connection: Connection, depth: number): Frame => ({
  connection,
  depth,
  turn: Effect.unsafeMakeSemaphore(1),
  open: true
})

let databases = 0

export const makeConnections = (pool: pg.Pool): Connections => {
  // A tag of its own: with @effect/sql's one global tag, a client for another database would run on our connection.
  const Current = Context.GenericTag<Frame>(`countersign/Transaction/${databases++}`)
  const joined = new WeakMap<Queryable, Frame>()

  const frameOf = ({ currentContext }: Fiber.RuntimeFiber<unknown, unknown>): Frame | "foreign" | undefined =>
    currentContext.unsafeMap.get(Current.key) ??
    (currentContext.unsafeMap.has(SqlClient.TransactionConnection.key) ? "foreign" : undefined)

  const withFrame = <A, E, R, E2>(
    use: (frame: Frame | undefined) => Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2
  ): Effect.Effect<A, E | E2, R> =>
    Effect.withFiberRuntime<A, E | E2, R>((fiber) => {
      const frame = frameOf(fiber)
      return frame === "foreign" ? Effect.fail(onFailure(foreignTransaction())) : use(frame)
    })

  const inTurn = <A, E, R, E2>(
    frame: Frame,
    effect: () => Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2
  ): Effect.Effect<A, E | E2, R> =>
    frame.turn.withPermits(1)(
      Effect.suspend((): Effect.Effect<A, E | E2, R> =>
        frame.open ? effect() : Effect.fail(onFailure(misuse("This work outlived the transaction that started it.")))
      )
    )

  /** A connection on which BEGIN, COMMIT or ROLLBACK has failed is not reused. */
  const sendOrDiscard = (lease: Lease, text: string): Sent =>
    Effect.tapError(send(lease, { text }), () => Effect.sync(lease.destroy))

  const runIn = (frame: Frame | undefined, make: () => Statement): Sent =>
    frame === undefined ? sendAlone(pool, make) : inTurn(frame, () => send(frame.connection, make()), identity)

  /** Runs `effect` in `frame`, and returns once no other fiber can use the frame. */
  const within = <A, E, R>(frame: Frame, effect: Effect.Effect<A, E, R>): Effect.Effect<Exit.Exit<A, E>, never, R> =>
    Effect.exit(Effect.provideService(effect, Current, frame)).pipe(
      Effect.zipLeft(frame.turn.withPermits(1)(Effect.sync(() => (frame.open = false))))
    )

  // Postgres answers COMMIT with ROLLBACK, and no error, once any statement in the transaction has failed.
  const commit = (connection: Lease): Effect.Effect<unknown, SqlFailure> =>
    Effect.filterOrFail(sendOrDiscard(connection, "commit"), (done) => done.command === "COMMIT", rolledBack)

  const outermost: Connections["transaction"] = (effect, onFailure, first) =>
    withLease(
      pool,
      (connection) =>
        Effect.uninterruptibleMask((restore) =>
          Effect.gen(function* () {
            const begin = sendOrDiscard(connection, first ? `begin; ${first}` : "begin")
            const work = Effect.zipRight(Effect.mapError(begin, onFailure), effect)
            const exit = yield* within(newFrame(connection, 0), restore(work))
            yield* Exit.isSuccess(exit)
              ? Effect.mapError(commit(connection), onFailure)
              : Effect.ignore(sendOrDiscard(connection, "rollback"))
            return yield* exit
          })
        ),
      onFailure
    )

  const nested =
    (parent: Frame): Connections["transaction"] =>
    (effect, onFailure) =>
      Effect.uninterruptibleMask((restore) =>
        Effect.gen(function* () {
          const savepoint = `countersign_${parent.depth}`
          const undo = Effect.ignore(
            send(parent.connection, { text: `rollback to ${savepoint}; release ${savepoint}` })
          )
          yield* Effect.mapError(send(parent.connection, { text: `savepoint ${savepoint}` }), onFailure)
          const exit = yield* within(newFrame(parent.connection, parent.depth + 1), restore(effect))
          const keep = Effect.tapError(send(parent.connection, { text: `release ${savepoint}` }), () => undo)
          yield* Exit.isSuccess(exit) ? Effect.mapError(keep, onFailure) : undo
          return yield* exit
        })
      )

  return {
    run: (make) => withFrame((frame) => runIn(frame, make), identity),
    runForeign: (statement) =>
      withFrame(
        (frame): Sent =>
          frame !== undefined && controlsTransaction(statement.text)
            ? misuse(
                "This client is already in a transaction, so it refuses BEGIN, COMMIT and ROLLBACK. " +
                  "Return to commit, fail to roll back, or use a savepoint."
              )
            : runIn(frame, () => statement),
        identity
      ),
    transaction: (effect, onFailure, first) =>
      withFrame((parent) => {
        if (parent === undefined) return outermost(effect, onFailure, first)
        const work = first
          ? Effect.zipRight(Effect.mapError(send(parent.connection, { text: first }), onFailure), effect)
          : effect
        return inTurn(parent, () => nested(parent)(work, onFailure), onFailure)
      }, onFailure),
    join: (client) => {
      const frame = joined.get(client) ?? newFrame(borrow(client), 0)
      joined.set(client, frame)
      // Inside a savepoint on this client, the outer frame's turn is taken, and waiting for it would never end.
      return (effect) =>
        Effect.withFiberRuntime((fiber) => {
          const ambient = frameOf(fiber)
          return typeof ambient === "object" && ambient.connection === frame.connection
            ? effect
            : Effect.provideService(effect, Current, frame)
        })
    },
    outside: <A, E, R>(effect: Effect.Effect<A, E, R>) =>
      Effect.mapInputContext(
        effect,
        (context: Context.Context<R>) =>
          Context.omit(Current, SqlClient.TransactionConnection)(context) as Context.Context<R>
      ),
    inTransaction: Effect.withFiberRuntime((fiber) => Effect.succeed(frameOf(fiber) !== undefined))
  }
}
