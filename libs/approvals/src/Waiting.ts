// One reader serves all who wait for a decision. It polls, since LISTEN needs a session, which a pooler does not give.
import { Journal, type Loaded, type Snapshot } from "@countersign/ledger"
import { type NotFound, type Timestamp, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Array, Cause, Clock, Deferred, Duration, Effect, Exit, Option, type Scope } from "effect"
import { type Approval, asOf } from "./Approval.js"
import { approvals } from "./ApprovalEntries.js"
import { approvalNotFound } from "./Asking.js"
import { requestLookup } from "./Lookups.js"

/** A round is two statements, so this allows fewer than 14 a second. */
const pause = Duration.millis(150)
const pauseInOutage = Duration.seconds(1)
/** A dead connection gives no error for minutes. */
const longestStatement = Duration.seconds(10)
/** Enough for a restart or a failover. */
const longestOutage = Duration.seconds(30)
const mostLoadedAtOnce = 1000

type Answer = Exit.Exit<Approval, NotFound | Unavailable>

interface Waiter {
  readonly id: string
  readonly organizationId: string
  readonly answer: Deferred.Deferred<Approval, NotFound | Unavailable>
  /** The request as it was last read, which was pending. */
  seen: Loaded<Approval> | undefined
  timedOut: boolean
}

/** The request once it is no longer pending, or as it stands after `timeout`. `seen` saves reading it again. */
export type Wait = (
  id: string,
  organizationId: string,
  timeout: Duration.DurationInput,
  seen?: Loaded<Approval>
) => Effect.Effect<Approval, NotFound | Unavailable>

/**
 * Which streams have grown past the version that was seen. A cursor over new entries would be cheaper, but would have
 * to stay behind every open writer so as not to miss a late commit. The subqueries keep one plan for any number of ids,
 * and the order keeps that plan on the index.
 */
const grownStreams = `select countersign.rfc3339(statement_timestamp()) as now, array(
  select seen.id from unnest((select $1::text[]), (select $2::integer[])) as seen (id, version), lateral (
    select from countersign.entries where stream = '${approvals.kind}/' || seen.id and stream_version > seen.version
    order by stream_version limit 1
  ) as later
) as ids`

const unreachable = (message: string): Unavailable => new Unavailable({ reason: "Unreachable", message })

const inTime = <A>(statement: Effect.Effect<A, Unavailable>): Effect.Effect<A, Unavailable> =>
  Effect.timeoutFail(statement, {
    duration: longestStatement,
    onTimeout: () => unreachable(`The database did not answer in ${Duration.format(longestStatement)}.`)
  })

export const makeWait: Effect.Effect<Wait, never, Database | Journal | Scope.Scope> = Effect.gen(function* () {
  const [database, journal] = yield* Effect.all([Database, Journal])
  const waiters = new Set<Waiter>()
  const someoneWaits = yield* Effect.makeLatch()
  let closed: Answer | undefined

  const answer = (waiter: Waiter, exit: Answer): void => {
    waiters.delete(waiter)
    Deferred.unsafeDone(waiter.answer, exit)
  }

  const judge = (waiter: Waiter, now: Timestamp, isLastLook: boolean): void => {
    const state = waiter.seen?.state
    if (state?.organizationId !== waiter.organizationId) return answer(waiter, Exit.fail(approvalNotFound(waiter.id)))
    const approval = asOf(state, now)
    if (approval.status !== "pending" || isLastLook) answer(waiter, Exit.succeed(approval))
  }

  const refresh = (waiter: Waiter, { get, now }: Snapshot, isLastLook: boolean): void => {
    try {
      waiter.seen = get(requestLookup, waiter.id)
      judge(waiter, now, isLastLook)
    } catch (defect) {
      // An event that this release cannot decode is no reason to fail those who wait for other requests.
      answer(waiter, Exit.die(defect))
    }
  }

  /** It serves those who were there when it began, so an answer is never older than its question. */
  const round = Effect.gen(function* () {
    const present = [...waiters]
    const timedOut = new Set(present.filter((waiter) => waiter.timedOut))
    const [arrived, known] = Array.partition(present, ({ seen }) => seen !== undefined)
    const changed: Array<Waiter> = []
    if (known.length > 0) {
      const values = [known.map(({ id }) => id), known.map(({ seen }) => seen?.version)]
      const [row] = yield* inTime(database.prepared<{ now: Timestamp; ids: Array<string> }>(grownStreams, values))
      const { now, ids } = row as NonNullable<typeof row>
      const grown = new Set(ids)
      for (const waiter of known) {
        if (grown.has(waiter.id)) changed.push(waiter)
        else judge(waiter, now, timedOut.has(waiter))
      }
    }
    for (const some of Array.chunksOf([...changed, ...arrived], mostLoadedAtOnce)) {
      const snapshot = yield* inTime(journal.load(some.map(({ id }) => [requestLookup, id])))
      for (const waiter of some) refresh(waiter, snapshot, timedOut.has(waiter))
    }
  })

  const serveUntilNoneWaits = Effect.gen(function* () {
    let failingSince: number | undefined
    while (waiters.size > 0) {
      const began = yield* Clock.currentTimeMillis
      const exit = yield* Effect.exit(round)
      if (Exit.isSuccess(exit)) failingSince = undefined
      else {
        const outage = (yield* Clock.currentTimeMillis) - (failingSince ??= began)
        const hopeless = !Cause.isFailType(exit.cause) || Duration.greaterThanOrEqualTo(outage, longestOutage)
        for (const waiter of waiters) if (hopeless || waiter.timedOut) answer(waiter, Exit.failCause(exit.cause))
      }
      if (waiters.size > 0) yield* Effect.sleep(Exit.isSuccess(exit) ? pause : pauseInOutage)
    }
  })

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      closed = Exit.fail(unreachable("This ledger is closed, so it waits for no decision."))
      for (const waiter of waiters) answer(waiter, closed)
    })
  )
  // The reader belongs to the layer, so it has no waiter's transaction or span, and no waiter's end stops it.
  yield* someoneWaits.await.pipe(
    Effect.zipRight(someoneWaits.close),
    Effect.zipRight(serveUntilNoneWaits),
    Effect.forever,
    database.outside,
    Effect.interruptible,
    Effect.forkScoped
  )

  return (id, organizationId, timeout, seen) =>
    Effect.acquireUseRelease(
      Effect.map(Deferred.make<Approval, NotFound | Unavailable>(), (deferred) => {
        const waiter: Waiter = { id, organizationId, answer: deferred, seen, timedOut: false }
        waiters.add(waiter)
        if (closed) answer(waiter, closed)
        else someoneWaits.unsafeOpen()
        return waiter
      }),
      (waiter) =>
        Effect.flatMap(Effect.timeoutOption(Deferred.await(waiter.answer), timeout), (early) => {
          waiter.timedOut = true
          return Option.isSome(early) ? Effect.succeed(early.value) : Deferred.await(waiter.answer)
        }),
      (waiter) => Effect.sync(() => waiters.delete(waiter))
    )
})
