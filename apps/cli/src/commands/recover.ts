import { inert, TimestampInput } from "@countersign/model"
import { type Handled, recover as recoverLedger, type Recovery, type Survey, survey } from "@countersign/recovery"
import { coreLayer, loadConfig } from "@countersign/runtime"
import { outletsOf, readPublished } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"
import { command, type Leaf } from "../Commands.js"
import { readNoteFile } from "../Evidence.js"
import { repeatedFlag, timeFlag, toggle } from "../Flags.js"
import { count, section, type Table, table } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import { makeProgress, tell } from "../Output.js"

const lossTable: Table<Handled> = {
  LOST: ({ kind }) => kind,
  AT: ({ occurredAt }) => occurredAt,
  ORG: ({ organizationId }) => organizationId,
  ACTION: ({ actionName }) => actionName,
  TARGET: ({ target }) => target,
  KEY: ({ idempotencyKey }) => idempotencyKey ?? ""
}

const countTable: Table<readonly [string, number]> = {
  ACTION: ([name]) => name,
  ENTRIES: ([, entries]) => String(entries)
}

const entries = (amount: number): string => count(amount, "entry", "entries")

const surveyText = ({ newest, read, lost }: Survey): string => {
  if (newest === null) return "No export was given, so what was lost is not known, and a lost command can run again."
  const counts = Object.entries(lost).sort()
  const total = counts.reduce((sum, [, each]) => sum + each, 0)
  const verdict = `The export has ${entries(read)}, up to ${newest}. The ledger lacks ${total || "none"} of them.`
  return verdict + section("Lost entries", table(countTable, counts))
}

const logText = ({ name, size, keptAt, retiredKeys }: Recovery["lostCheckpoints"][number]): string =>
  inert(
    `${name} covers ${entries(size)}, not all of which are left. ${keptAt ? `It is kept as ${keptAt}.` : "Keep it."} ` +
      (retiredKeys.length === 0
        ? "Restart the workers."
        : `${retiredKeys.join(", ")} signs no more: run \`countersign keygen\`, and restart the workers with the new key.`)
  )

const hasRunAgain = ({ state }: Handled): boolean => state === "ran_again"

const verdictOf = (complete: boolean, handled: ReadonlyArray<Handled>): string => {
  if (!complete) return "The recovery is not complete. Mend what is named above, and run it again."
  return handled.some(hasRunAgain)
    ? "It came too late for what is marked RUN SINCE. The rest is done."
    : "The recovery is complete."
}

const recoveryText = (
  { floor, projections, handled, checkpoints, lostCheckpoints, complete }: Recovery,
  compared: number
): string =>
  section("Dealt with", table({ ...lossTable, NOW: ({ message }) => message }, handled)) +
  "\n\n" +
  [
    `New entries are stamped after ${floor}.`,
    `Projections: ${count(projections.repaired, "row")} repaired${projections.unreadable > 0 ? `, and ${projections.unreadable} unreadable. See \`countersign rebuild --check\`` : ""}.`,
    ...checkpoints.map(
      ({ name, occurredAt }) => `${inert(name)} goes on from ${occurredAt ?? "the start"}, and may repeat entries.`
    ),
    `The log was compared with ${count(compared, "checkpoint")}${compared === 0 ? ", since none is configured or given" : ""}.`,
    ...lostCheckpoints.map(logText),
    verdictOf(complete, handled)
  ].join("\n")

export const recover: Leaf = command({
  name: "recover",
  summary: "Put the ledger right after a failover or a restore, and keep lost commands from running again.",
  parameters: {
    exports: repeatedFlag("export", "PATH", "An export in JSON Lines, or a folder of them. It can be repeated."),
    kept: repeatedFlag("checkpoint", "FILE", "A kept checkpoint of the log, beside the published ones."),
    stoppedAt: timeFlag("stopped-at", "When the old database stopped. New entries are stamped after it."),
    dryRun: toggle("dry-run", "List what was lost, and change nothing."),
    yes: yesFlag
  },
  details: `Connect as the schema's owner, with the workers' configuration. It covers every organization, and can be run
again. It asks before it erases anything. The exit status is 1 if a command has run again, or something is left to do.`,
  run: ({ exports, kept, dryRun, yes, ...given }, common) =>
    Effect.gen(function* () {
      const stoppedAt = given.stoppedAt ? Schema.decodeSync(TimestampInput)(given.stoppedAt) : undefined
      const { payloadBucket, publishCheckpoints = {} } = yield* loadConfig(common.config)
      const progress = yield* makeProgress
      return yield* Effect.gen(function* () {
        const { dataDir } = yield* Database
        if (dataDir !== undefined)
          yield* tell(`DATABASE_URL is not set, so this is the embedded database in ${inert(dataDir)}.\n`)
        const surveyed = yield* survey(exports, (read) => progress("Read", read))
        const { read, newest, lost, found } = surveyed
        if (dryRun) {
          const text = surveyText(surveyed) + section("To deal with", table(lossTable, found))
          return { json: { read, newest, lost, handled: found }, text, note: "Nothing was changed." }
        }
        const erasures = found.filter(({ kind }) => kind === "erasure" || kind === "redaction")
        if (erasures.length > 0 && !yes) {
          yield* confirm(table(lossTable, erasures), "Erase these again? This cannot be undone.")
        }
        const checkpoints = [
          ...(yield* Effect.flatMap(outletsOf(publishCheckpoints), readPublished)),
          ...(yield* Effect.forEach(kept, (name) => Effect.map(readNoteFile(name), (note) => ({ name, note }))))
        ]
        const done = yield* recoverLedger(yield* operatorContext(common), { survey: surveyed, stoppedAt, checkpoints })
        return {
          json: { read, newest, lost, ...done },
          text: surveyText(surveyed) + recoveryText(done, checkpoints.length),
          failed: !done.complete || done.handled.some(hasRunAgain)
        }
      }).pipe(Effect.provide(coreLayer({ payloadBucket })))
    })
})
