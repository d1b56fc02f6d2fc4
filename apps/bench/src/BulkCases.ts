import { randomUUID } from "node:crypto"
import { createWriteStream } from "node:fs"
import { join } from "node:path"
import { pipeline } from "node:stream/promises"
import { BackgroundWorker, Projections, ProofService } from "countersign"
import { Effect, Logger, LogLevel, Stream } from "effect"
import { type Case, expectCount, keepBusy, rateOf } from "./Case.js"
import { connections, entry } from "./Contender.js"
import { inScratchFolder } from "./Files.js"
import type { Ours } from "./Ours.js"
import { countersign, type Ran } from "./Program.js"

const valueOf = async ({ pool }: Ours, text: string): Promise<number> =>
  Number(Object.values((await pool.query(text)).rows[0])[0])

export const countEntries = (ours: Ours): Promise<number> => valueOf(ours, "select count(*) from countersign.entries")

/** `countersign record` of a file of new entries. */
export const record = (ours: Ours, count: number): Promise<Ran> =>
  inScratchFolder(async (folder) => {
    const [file, before] = [join(folder, "entries.jsonl"), await countEntries(ours)]
    await pipeline(function* () {
      for (let line = 0; line < count; line++) yield `${JSON.stringify(entry("recorded", randomUUID()))}\n`
    }, createWriteStream(file))
    const ran = await countersign(ours.databaseUrl, ["record", file])
    expectCount("entries", await countEntries(ours), before + count)
    return ran
  })

// Progress lines would land in the middle of the results.
const quietly = Logger.withMinimumLogLevel(LogLevel.Error)

/** `log` is a database whose worker has nothing to do but seal. */
export const bulkCases = (ours: Ours, log: Ours, count: number): ReadonlyArray<Case> => {
  let filled = 0
  const seal = async (): Promise<number> => {
    await log.fill(filled + 1, (filled += count))
    await log.pool.query("analyze")
    const rate = await rateOf(count, () => log.run(quietly(Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce))))
    expectCount("leaves", await valueOf(log, "select size from countersign.log"), await countEntries(log))
    return rate
  }

  const verify = async (): Promise<number> => {
    const entries = await countEntries(log)
    return rateOf(entries, async () => {
      const { ok, sealed } = await log.run(Effect.flatMap(ProofService, (proofs) => proofs.verify()))
      expectCount("verified entries", ok ? sealed : 0, entries)
    })
  }

  const rebuild = async (): Promise<number> => {
    await ours.pool.query(`update countersign.approvals set comment = 'damaged'
      where id = (select max(id) from countersign.approvals); analyze`)
    const repair = quietly(Effect.flatMap(Projections, (projections) => Stream.runCount(projections.rebuild)))
    const events = await valueOf(ours, "select count(stream) from countersign.entries")
    return rateOf(events, async () => expectCount("repairs", await ours.run(repair), 1))
  }
  const approveSome = () => keepBusy(connections, count / 20_000, () => ours.writes.approval("rebuilt", randomUUID()))

  const startUp = async (): Promise<number> => {
    const { stdout, seconds } = await countersign(ours.databaseUrl, ["--json", "entries", "list", "--org", "empty"])
    expectCount("entries", JSON.parse(stdout).data.length, 0)
    return seconds * 1000
  }

  return [
    { name: "seal", callers: 1, rounds: 3, ours: seal },
    { name: "verify", callers: 1, rounds: 3, prepare: async () => filled || seal(), ours: verify },
    { name: "rebuild", callers: 1, rounds: 3, prepare: approveSome, ours: rebuild },
    { name: "record", callers: 1, rounds: 3, ours: async () => count / (await record(ours, count)).seconds },
    { name: "start-up", callers: 1, unit: "ms", ours: startUp }
  ]
}
