// The steps after a failover or a restore. Each can be repeated, and all are safe beside live processes.
import { type CheckpointLag, noSetback, readLags } from "@countersign/export"
import { Callers, Journal, Projections, retryOnConflict } from "@countersign/ledger"
import {
  AuthorizationDenied,
  draft,
  InvalidInput,
  isPerson,
  parseTimestamp,
  type RequestContext,
  type Timestamp,
  Unavailable
} from "@countersign/model"
import { type HeldCheckpoint, lostAmong, readPresent, seal, setAside } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import { Array as Arr, Effect, Either, Record, Stream } from "effect"
import { compare, missingAmong } from "./Exports.js"
import { type Loss, lossesIn } from "./Losses.js"
import { describe, type Handled, receiptId, remedy, type RemedyNeeds } from "./Remedies.js"

/** What an export shows to be lost. Nothing has been changed. */
export interface Survey {
  readonly read: number
  readonly newest: Timestamp | null
  /** How many entries of each action name the ledger lacks. */
  readonly lost: Readonly<Record<string, number>>
  /** Those that call for something, and that no earlier run has dealt with. */
  readonly losses: ReadonlyArray<Loss>
  readonly found: ReadonlyArray<Handled>
}

export const survey = (
  paths: ReadonlyArray<string>,
  progress: (entries: number) => Effect.Effect<void>
): Effect.Effect<Survey, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const { read, newest, lost } = yield* compare(paths, progress)
    const open = yield* Effect.forEach(Arr.chunksOf(lossesIn(lost), 1000), (some) =>
      Effect.map(missingAmong(some.map(receiptId)), (missing) => some.filter((loss) => missing.has(receiptId(loss))))
    )
    const counts = Record.map(
      Arr.groupBy(lost, ({ actionName }) => actionName),
      ({ length }) => length
    )
    return { read, newest, lost: counts, losses: open.flat(), found: open.flat().map(describe) }
  })

export interface Recovery {
  /** Every new entry is stamped after this. */
  readonly floor: Timestamp
  readonly projections: Readonly<{ repaired: number; unreadable: number }>
  readonly handled: ReadonlyArray<Handled>
  readonly checkpoints: ReadonlyArray<CheckpointLag>
  /** Those that cover entries which were lost. The keys that signed them sign no more. */
  readonly lostCheckpoints: ReadonlyArray<
    Readonly<{ name: string; size: number; retiredKeys: ReadonlyArray<string>; keptAt: string | null }>
  >
  /** Nothing was refused or is unreadable, so the warnings of `status` have ended. */
  readonly complete: boolean
}

const asOwner = Effect.flatMap(Database, ({ one }) =>
  one<{ may: boolean }>("select has_sequence_privilege('countersign.floor', 'update') as may")
).pipe(
  Effect.filterOrFail(
    ({ may }) => may,
    () =>
      new Unavailable({
        reason: "Statement",
        message: "Only the schema's owner can recover. Connect as the role that migrates."
      })
  )
)

/** The horizon's lock lasts to the end of the transaction, so no reader lowers the floor again. */
const raiseFloor = (to: Timestamp | undefined): Effect.Effect<Timestamp, Unavailable, Database> =>
  Effect.flatMap(Database, (database) =>
    readPresent(database).pipe(
      Effect.flatMap((present) =>
        to === undefined || to <= present
          ? Effect.succeed(present)
          : Effect.as(database.one("select setval('countersign.floor', countersign.to_micros($1))", [to]), to)
      ),
      database.transaction
    )
  )

/** The floor never comes down again, so a time that this machine's clock has not reached is not believed. */
const latestOf = (times: ReadonlyArray<Timestamp | null | undefined>): Timestamp | undefined => {
  const now = Either.getOrThrow(parseTimestamp(new Date().toISOString()))
  return times
    .flatMap((time) => (time ? [time < now ? time : now] : []))
    .sort()
    .at(-1)
}

const repairProjections = Effect.flatMap(Projections, ({ rebuild }) =>
  Stream.runFold(rebuild, { repaired: 0, unreadable: 0 }, (totals, { problem }) => {
    const field = problem === "unreadable" ? "unreadable" : "repaired"
    return { ...totals, [field]: totals[field] + 1 }
  })
)

const showsNoLoss = (checkpoint: string): InvalidInput =>
  new InvalidInput({
    field: "export",
    message:
      `${checkpoint} covers entries that were lost, and the export has none of them. Give the part that does, such ` +
      "as a file that its sink has set aside. If they were never exported, leave out --export."
  })

export interface RecoverOptions {
  readonly survey: Survey
  /** When the old database stopped, if that is later than the export. */
  readonly stoppedAt: Timestamp | undefined
  readonly checkpoints: ReadonlyArray<HeldCheckpoint>
}

export const recover = (
  context: RequestContext,
  { survey: { newest, lost, losses }, stoppedAt, checkpoints }: RecoverOptions
): Effect.Effect<Recovery, AuthorizationDenied | InvalidInput | Unavailable, RemedyNeeds | Projections> =>
  Effect.gen(function* () {
    const database = yield* Database
    const caller = yield* (yield* Callers).admit(context)
    if (!isPerson(caller)) {
      return yield* new AuthorizationDenied({ reason: "NotAUser", message: "Only a person may recover a ledger." })
    }
    yield* asOwner
    yield* seal
    const contradicted = yield* lostAmong(checkpoints)
    if (newest !== null && contradicted[0] && Record.isEmptyRecord(lost))
      return yield* showsNoLoss(contradicted[0].name)

    const floor = yield* raiseFloor(latestOf([newest, stoppedAt]))
    // Before the projections, which can take minutes while a caller retries. Decisions read none.
    const inOrder = Arr.isNonEmptyReadonlyArray(losses) ? Arr.groupWith(losses, (a, b) => a.kind === b.kind) : []
    const groups = yield* Effect.forEach(inOrder, (group) =>
      Effect.forEach(group, (loss) => remedy(loss, context, caller.actor), {
        concurrency: group[0].kind === "command" ? 50 : 1
      })
    )
    const handled = groups.flat()
    const projections = yield* repairProjections
    yield* database.query(`update countersign.exporters set ${noSetback} where failures > 0`)

    const lostCheckpoints = yield* Effect.forEach(contradicted, (checkpoint) =>
      Effect.map(setAside(checkpoint), (keptAt) => ({
        name: checkpoint.name,
        size: checkpoint.size,
        retiredKeys: checkpoint.signedBy,
        keptAt
      }))
    )

    const complete = projections.unreadable === 0 && handled.every(({ state }) => state !== "refused")
    const lostEntries = Object.values(lost).reduce((sum, each) => sum + each, 0)
    const entry = draft({
      ...caller.actor,
      actionName: "countersign.recovery.finished",
      actionKind: "update",
      status: complete ? "succeeded" : "failed",
      evaluatedRisk: "high",
      targetType: "ledger",
      targetId: "countersign",
      summary:
        newest === null
          ? "Recovered, with no export to show what was lost."
          : `Recovered. Entries that an export has and the ledger lacks: ${lostEntries}.`,
      event: {
        _tag: "Recovered",
        floor,
        lostEntries: newest && lostEntries,
        lostCheckpoints: lostCheckpoints.map(({ size, retiredKeys }) => ({ size, retiredKeys }))
      }
    })
    yield* retryOnConflict((yield* Journal).commit({ entries: [entry], writes: [] }))
    if (complete) {
      yield* database.query(
        "update countersign.timeline set recovered_id = countersign.timeline_id(), recovered_until = $1, lost_entry_id = null",
        [floor]
      )
    }
    return { floor, projections, handled, checkpoints: yield* readLags, lostCheckpoints, complete }
  })
