import { randomUUID } from "node:crypto"
import { join } from "node:path"
import { BackgroundWorker } from "countersign"
import { Effect, Logger, LogLevel } from "effect"
import { type Case, expectCount } from "./Case.js"
import { connections } from "./Contender.js"
import { inScratchFolder } from "./Files.js"
import type { Ours } from "./Ours.js"
import { countersign, type Ran } from "./Program.js"

/**
 * `countersign report` with one field of the input, and with the command's start. `ours` is over `count` commands, and
 * `baseline` over a twentieth as many, in a database of their own. One command in ten was approved.
 */
export const reportCases = (large: Ours, small: Ours, count: number): ReadonlyArray<Case> => {
  const sideOf = (ledger: Ours, commands: number) => {
    let made = 0
    const caller = async (): Promise<void> => {
      while (made < commands) await ledger.writes[made++ % 10 === 0 ? "approval" : "gate"]("reported", randomUUID())
    }
    const prepare = async (): Promise<void> => {
      if (made > 0) return
      await Promise.all(Array.from({ length: connections }, caller))
      // Evidence needs a checkpoint, and nothing here needs the requests' jobs.
      await ledger.pool.query("delete from countersign_jobs._private_jobs; analyze")
      const work = Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce)
      await ledger.run(Logger.withMinimumLogLevel(work, LogLevel.Error))
    }
    const report = (withEvidence: boolean): Promise<Ran> =>
      inScratchFolder(async (folder) => {
        const evidence = withEvidence ? ["--evidence", join(folder, "evidence")] : []
        const args = ["report", "--org", "reported", "--as", "user:auditor", "--field", "id", "--reason", "benchmark"]
        const ran = await countersign(ledger.databaseUrl, [...args, ...evidence])
        expectCount("rows", ran.stdout.split(",succeeded,").length - 1, commands)
        return ran
      })
    return { prepare, report }
  }
  const [ours, baseline] = [sideOf(large, count), sideOf(small, Math.round(count / 20))]
  const prepare = () => ours.prepare().then(baseline.prepare)

  return ["report", "report-evidence"].flatMap((name) =>
    (["seconds", "megabytes"] as const).map((figure) => ({
      name,
      callers: 1,
      onlyByName: true,
      prepare,
      rounds: figure === "seconds" ? 3 : 1,
      unit: figure === "seconds" ? "seconds" : "MB at the peak",
      ours: async () => (await ours.report(name !== "report"))[figure],
      baseline: async () => (await baseline.report(name !== "report"))[figure]
    }))
  )
}
