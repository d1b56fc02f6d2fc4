import { parseArgs } from "node:util"
import { canMakeDisk, findPostgres } from "@countersign/testing/postgres"
import { Array, Record } from "effect"
import { faults } from "./Faults.js"
import { playRound } from "./Round.js"
import { noticesLossOf, sabotage } from "./Sabotage.js"
import { openWorld } from "./World.js"

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: "1" },
    rounds: { type: "string", default: "1" },
    faults: { type: "string" },
    only: { type: "string", multiple: true },
    without: { type: "string" }
  }
})

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}
const whole = (flag: string, text: string): number =>
  /^\d+$/.test(text) ? Number(text) : refuse(`--${flag} must be a whole number.`)
const oneOf = <Name extends string>(flag: string, names: ReadonlyArray<Name>, text: string): Name =>
  names.find((name) => name === text) ?? refuse(`--${flag} must be one of: ${names.join(", ")}.`)

const [firstSeed, rounds] = [whole("seed", values.seed), whole("rounds", values.rounds)]
const bin = findPostgres() ?? refuse("The chaos test needs Postgres 15 or later. Install it, or set POSTGRES_BIN.")

const playRounds = async (): Promise<boolean> => {
  const wanted = values.only?.map((text) => oneOf("only", Record.keys(faults), text)) ?? Record.keys(faults)
  const kinds = wanted.filter((kind) => kind !== "disk full" || canMakeDisk())
  if (kinds.length < wanted.length) console.log("The full disk is LEFT OUT: a disk of Postgres's own takes root.")
  if (kinds.length === 0) return false
  const count = whole("faults", values.faults ?? String(kinds.length))
  const [bitten, work, longestWaits] = [[] as Array<string>, {} as Record<string, number>, { answer: 0, export: 0 }]

  for (let seed = firstSeed; seed < firstSeed + rounds; seed++) {
    const world = await openWorld(bin, seed, { diskMegabytes: 320 + count, patienceMillis: 120_000, hasSpares: true })
    const done = await playRound(world, seed, kinds, count).catch((error) => world.report("stuck", error.stack))
    await world.close()

    bitten.push(...world.bitten)
    for (const [name, more] of Object.entries(done ?? {})) work[name] = (work[name] ?? 0) + more
    for (const name of Record.keys(longestWaits))
      longestWaits[name] = Math.max(longestWaits[name], world.longestWaits[name])
    console.log(`After seed ${seed}: ${bitten.length} faults in ${Math.round(process.uptime())} s.`, {
      faults: Record.fromIterableWith(kinds, (kind) => [kind, bitten.filter((each) => each === kind).length]),
      work,
      "longest waits in a hang, in ms": longestWaits,
      violations: world.violations.length
    })
    if (world.violations.length === 0) continue
    for (const [rule, found] of Object.entries(Array.groupBy(world.violations, ({ rule }) => rule))) {
      console.log(`${rule} (${found.length}):`, ...found.slice(0, 5).map(({ message }) => `\n  ${message}`))
    }
    console.log(`This round was --seed ${seed} --faults ${count}. Its logs are in ${world.place.cwd}.`)
    return false
  }
  return true
}

const takeOut = async (text: string): Promise<boolean> => {
  const chosen = oneOf("without", [...Record.keys(sabotage), "each"], text)
  const world = await openWorld(bin, firstSeed, { diskMegabytes: 320, patienceMillis: 3000, hasSpares: false })
  let passed = true
  for (const guarantee of chosen === "each" ? Record.keys(sabotage) : [chosen]) {
    const noticed = await noticesLossOf(world, firstSeed, guarantee)
    console.log(`The checker ${noticed ? "noticed" : "did NOT notice"} that the ${guarantee} was taken out.`)
    passed &&= noticed
  }
  await world.close()
  return passed
}

// Postgres is a daemon, so it would outlive an interrupted run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1))

// After a round that was stuck, some clients are still waiting.
process.exit((await (values.without === undefined ? playRounds() : takeOut(values.without))) ? 0 : 1)
