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
import { sqlStateOf } from "./Outage.js"
import {
  type Bounds,
  type Deadline,
  limitStatements,
  makeTenure,
  pastDeadlineState,
  refuseIfLate,
  type Tenure
} from "./Tenure.js"
import { controlsTransaction } from "./TransactionControl.js"

export interface Terms {
  /** Statements without parameters, which are sent together with BEGIN. */
  readonly first?: ReadonlyArray<string> | undefined
  /** Postgres ends it if this process stops. That is not asked of a transaction that the application begins. */
  readonly own?: boolean | undefined
  /** It never commits later. That then holds for the transaction around it too, unless that is on a joined client. */
  readonly deadline?: Deadline | undefined
  /** Told how the COMMIT that makes the work durable went, even if the caller has been interrupted meanwhile. */
  readonly onCommit?: ((failure: SqlFailure | undefined) => void) | undefined
}

/** What the levels of a transaction share. */
interface Whole {
  readonly tenure: Tenure | undefined
  readonly listeners: Array<NonNullable<Terms["onCommit"]>>
  deadline?: Deadline
}

/** One level of a transaction. */
interface Frame {
  readonly connection: Connection
  /** Absent on a joined client, whose transaction is not ours to end. */
  readonly whole: Whole | undefined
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
  readonly transaction: <A, E, R, E2>(
    effect: Effect.Effect<A, E, R>,
    onFailure: (failure: SqlFailure) => E2,
    terms?: Terms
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

const pastDeadline = "The transaction was rolled back, because it was past its call's deadline."

// Postgres answers COMMIT with ROLLBACK, and no error, once any statement in the transaction has failed.
const unlessCommitted = (answer: pg.QueryResult): SqlFailure | undefined =>
  [answer].flat().at(-1)?.command === "COMMIT" ? undefined : rolledBack()

/** The check that goes before COMMIT can fail too. */
const explained = (failure: SqlFailure): SqlFailure => {
  const state = sqlStateOf(failure.cause)
  return state === "25P02" ? rolledBack() : state === pastDeadlineState ? misuse(pastDeadline) : failure
}

const foreignTransaction = (): SqlFailure =>
  misuse(
    "This call is inside a transaction that another SqlClient began, and would not commit with it. " +
      "Begin the transaction with the SqlClient that Countersign's layer provides."
  )

const newFrame = (connection: Connection, whole: Whole | undefined, depth: number): Frame => ({
  connection,
  whole,
  depth,
  turn: Effect.unsafeMakeSemaphore(1),
  open: true
})

/** Takes on the terms, and gives the statements that do so. Its statements' limit leaves out the wait for `first`. */
const accept = (whole: Whole | undefined, { first = [], deadline, onCommit }: Terms, own = false): Array<string> => {
  if (whole && onCommit) whole.listeners.push(onCommit)
  if (whole && deadline) whole.deadline = deadline
  if (whole?.tenure === undefined || !(own || deadline)) return [...first]
  return [whole.tenure.hold(deadline), ...first, ...(deadline ? [limitStatements(deadline)] : [])]
}

let databases = 0

/** There are no `bounds` on the embedded database, which has no timers. */
export const makeConnections = (pool: pg.Pool, bounds: Bounds | undefined): Connections => {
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

  const runIn = (frame: Frame | undefined, make: () => Statement): Sent =>
    frame === undefined ? sendAlone(pool, make) : inTurn(frame, () => send(frame.connection, make()), identity)

  /** Runs `effect` in `frame`, and returns once no other fiber can use the frame. */
  const within = <A, E, R>(frame: Frame, effect: Effect.Effect<A, E, R>): Effect.Effect<Exit.Exit<A, E>, never, R> =>
    Effect.exit(Effect.provideService(effect, Current, frame)).pipe(
      Effect.zipLeft(frame.turn.withPermits(1)(Effect.sync(() => (frame.open = false))))
    )

  const outermost: Connections["transaction"] = (effect, onFailure, terms = {}) =>
    withLease(
      pool,
      (lease: Lease) =>
        Effect.uninterruptibleMask((restore) =>
          Effect.gen(function* () {
            const whole: Whole = { tenure: bounds && makeTenure(lease, bounds), listeners: [] }
            const connection = whole.tenure?.connection ?? lease
            /** A connection on which BEGIN, COMMIT or ROLLBACK has failed is not reused. */
            const control = (...statements: ReadonlyArray<string>): Sent =>
              Effect.tapError(send(connection, { text: statements.join("; ") }), () => Effect.sync(lease.destroy))

            const begunAt = performance.now()
            const begin = control("begin", ...accept(whole, terms, terms.own))
            const work = Effect.zipRight(Effect.mapError(begin, onFailure), effect)
            const exit = yield* within(newFrame(connection, whole, 0), restore(work))
            whole.tenure?.end()

            const { deadline } = whole
            if (Exit.isFailure(exit) || (deadline && deadline.millisLeft() < 0)) {
              yield* Effect.ignore(control("rollback"))
              return yield* Exit.isFailure(exit) ? exit : Effect.fail(onFailure(misuse(pastDeadline)))
            }
            const commit = deadline && bounds ? control(refuseIfLate(deadline, begunAt), "commit") : control("commit")
            const failure = yield* Effect.match(commit, { onFailure: explained, onSuccess: unlessCommitted })
            for (const listener of whole.listeners) listener(failure)
            return failure ? yield* Effect.fail(onFailure(failure)) : exit.value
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
          const exit = yield* within(newFrame(parent.connection, parent.whole, parent.depth + 1), restore(effect))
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
    transaction: (effect, onFailure, terms = {}) =>
      withFrame((parent) => {
        if (parent === undefined) return outermost(effect, onFailure, terms)
        const work = Effect.suspend(() => {
          const text = accept(parent.whole, terms).join("; ")
          return text ? Effect.zipRight(Effect.mapError(send(parent.connection, { text }), onFailure), effect) : effect
        })
        return inTurn(parent, () => nested(parent)(work, onFailure), onFailure)
      }, onFailure),
    join: (client) => {
      const frame = joined.get(client) ?? newFrame(borrow(client), undefined, 0)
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
