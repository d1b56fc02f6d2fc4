// Reading from a standby, with the answers that the primary would give. A statement runs there only in a transaction
// that has found the standby to be a copy of this database that has all that the primary had when the read began.
import { Unavailable } from "@countersign/model"
import { Effect } from "effect"
import type { Connections } from "./Connections.js"
import type { Sent, Statement } from "./Driver.js"
import { toUnavailable } from "./Outage.js"
import { ownTypes } from "./Types.js"

/** How long a read waits for the replica, which even in good health is a moment behind. */
const catchUpMillis = 100
const pollMillis = 20
/** How long a replica that has failed is left alone. */
const restMillis = 5000

/** The role counts because another may see fewer rows, and the timeline because a failover can leave a standby behind. */
const identity = (timeline: string): string =>
  `concat_ws(' ', (pg_control_system()).system_identifier, ${timeline}, current_database(), current_user)`

interface Mark {
  readonly identity: string
  readonly lsn: string
}

// Not the flushed position, which leaves out the commits of sessions that do not wait for the disk.
const markOfPrimary = `select lsn, ${identity("('x' || left(pg_walfile_name(lsn), 8))::bit(32)::integer")} as identity
  from pg_current_wal_insert_lsn() as lsn`

const compare = `select pg_last_wal_replay_lsn() >= $1::pg_lsn as "caughtUp", pg_is_in_recovery() and $2 = ${identity(
  "greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline)"
)} as "isCopy"`

const notACopy = (): Unavailable =>
  new Unavailable({
    reason: "Unreachable",
    message: "It must be a streaming standby of the primary, on the same timeline, with the same database and role."
  })

type Run = (make: () => Statement) => Sent

/** Gives a way to run the statements of one read. */
export const makeReplicaReads = (primary: Connections, replica: Connections): Effect.Effect<Run> => {
  let restingUntil = 0
  let complaint: string | undefined

  const rest = ({ message }: Unavailable): Effect.Effect<undefined> =>
    Effect.suspend(() => {
      restingUntil = performance.now() + restMillis
      if (message === complaint) return Effect.succeed(undefined)
      complaint = message
      return Effect.as(Effect.logWarning(`The replica cannot be used, so the primary is read. ${message}`), undefined)
    })

  const isUsable = Effect.map(primary.inTransaction, (inside) => !inside && performance.now() >= restingUntil)
  const ask = (text: string, values: ReadonlyArray<unknown>): Statement => ({ text, values, types: ownTypes })

  /** Undefined if it is behind. At READ COMMITTED, the statement's snapshot is later than the comparison. */
  const onReplica = (mark: Mark, waitUntil: number, make: () => Statement) =>
    replica.transaction(
      Effect.gen(function* () {
        while (true) {
          const { rows } = yield* Effect.mapError(
            replica.run(() => ask(compare, [mark.lsn, mark.identity])),
            toUnavailable
          )
          if (!rows[0].isCopy) return yield* notACopy()
          if (rows[0].caughtUp) break
          if (performance.now() >= waitUntil) return undefined
          yield* Effect.sleep(pollMillis)
        }
        const answer = yield* Effect.mapError(replica.run(make), toUnavailable)
        complaint = undefined
        return answer
      }),
      toUnavailable,
      { own: true, first: ["set transaction isolation level read committed"] }
    )

  return Effect.gen(function* () {
    if (!(yield* isUsable)) return primary.run
    const mark = yield* Effect.matchEffect(
      primary.run(() => ask(markOfPrimary, [])),
      { onSuccess: ({ rows }) => Effect.succeed(rows[0] as Mark), onFailure: (failure) => rest(toUnavailable(failure)) }
    )
    if (mark === undefined) return primary.run
    const waitUntil = performance.now() + catchUpMillis
    return (make) =>
      isUsable.pipe(
        Effect.flatMap((usable) =>
          usable ? Effect.catchAll(onReplica(mark, waitUntil, make), rest) : Effect.succeed(undefined)
        ),
        Effect.flatMap((answer) => (answer ? Effect.succeed(answer) : primary.run(make)))
      )
  })
}
