import { parseArgs } from "node:util"
import { findPostgres } from "@countersign/testing/postgres"
import { Array, Record } from "effect"
import { playRound } from "./Round.js"
import { openWorld } from "./World.js"

const { values } = parseArgs({
  options: { seed: { type: "string", default: "1" }, faults: { type: "string" }, without: { type: "string" } }
})

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}
const whole = (flag: string, text: string): number =>
  /^\d+$/.test(text) ? Number(text) : refuse(`--${flag} must be a whole number.`)

/** The rules that must be found broken once a guarantee is taken out. */
const expected = {
  horizon: ["lost"],
  claim: ["twice", "rerun"],
  limit: ["limit"],
  protocol: ["unclaimed", "unreported"]
} as const
const without =
  values.without === undefined
    ? undefined
    : (Record.keys(expected).find((name) => name === values.without) ??
      refuse("--without must be horizon, claim, limit or protocol."))
const [seed, faults] = [whole("seed", values.seed), whole("faults", values.faults ?? (without ? "0" : "9"))]
const bin = findPostgres() ?? refuse("The chaos test needs Postgres 15 or later. Install it, or set POSTGRES_BIN.")

// Postgres is a daemon, so it would outlive an interrupted run.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1))

const world = await openWorld(bin, seed, without)
const { violations, ...figures } = await playRound(world, seed, faults).finally(world.close)
const byRule = Array.groupBy(violations, ({ rule }) => rule)
console.log({ seed, ...figures, violations: Record.map(byRule, ({ length }) => length) })
for (const found of Object.values(byRule)) for (const { message } of found.slice(0, 5)) console.log(message)

const passed = without ? expected[without].every((rule) => rule in byRule) : violations.length === 0
if (without) console.log(`The checker ${passed ? "noticed" : "did NOT notice"} that the ${without} was taken out.`)
process.exitCode = passed ? 0 : 1
