import { randomUUID } from "node:crypto"
import { writeFile } from "node:fs/promises"
import { join } from "node:path"
import { type Case, expectCount } from "./Case.js"
import { connections } from "./Contender.js"
import { inScratchFolder } from "./Files.js"
import type { Ours } from "./Ours.js"
import { countersign, type Ran } from "./Program.js"

/** One call in sixteen is denied, and all the others are in the limit's window. */
const rules = [
  { name: "some", action: "gate", when: "input.id.startsWith('0')", then: "deny" },
  { name: "rest", action: "gate", when: "size(input.id) > 0", then: "allow" },
  { name: "daily", action: "gate", limit: { per: "principal.id", within: "24h", max: 1e9 }, then: "hold" }
]

/** `countersign rules replay`, with the command's start, over calls that went through the gate. */
export const replayCases = (ours: Ours, count: number): ReadonlyArray<Case> => {
  let made = 0
  const caller = async (): Promise<void> => {
    while (made < count) await (made++, ours.writes.gate("replayed", randomUUID()))
  }
  const prepare = async (): Promise<void> => {
    await Promise.all(Array.from({ length: connections }, caller))
    await ours.pool.query("analyze")
  }

  const replay = (): Promise<Ran> =>
    inScratchFolder(async (folder) => {
      const file = join(folder, "rules.json")
      await writeFile(file, JSON.stringify({ rules }))
      const args = ["rules", "replay", "--json", "--rules", file, "--org", "replayed"]
      const ran = await countersign(ours.databaseUrl, args)
      expectCount("replayed calls", JSON.parse(ran.stdout).calls, count)
      return ran
    })

  const common = { name: "rules-replay", callers: 1, prepare }
  return [
    { ...common, rounds: 3, ours: async () => count / (await replay()).seconds },
    { ...common, rounds: 1, unit: "MB at the peak", ours: async () => (await replay()).megabytes }
  ]
}
