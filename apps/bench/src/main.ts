import { parseArgs } from "node:util"
import { findPostgres, startPostgres } from "@countersign/testing/postgres"
import { Countersign } from "countersign"
import { Effect, ManagedRuntime } from "effect"
import { measure, type Measurement } from "./Case.js"
import { envelopeCases } from "./EnvelopeCases.js"
import { gatewayCases } from "./GatewayCases.js"
import { config, ledgerCases } from "./LedgerCases.js"

const { values, positionals: names } = parseArgs({
  options: { json: { type: "boolean" }, size: { type: "string", default: "500" } },
  allowPositionals: true
})
const size = Number(values.size)
if (!Number.isInteger(size) || size < 1) throw new Error("--size must be a whole number of calls a round, from 1.")

const bin = findPostgres()
if (bin === undefined) throw new Error("The benchmark needs Postgres 15 or later. Install it, or set POSTGRES_BIN.")
const server = await startPostgres(bin, { durable: true })
// The server is a daemon, so it would outlive an interrupted run.
process.once("exit", server.stop)
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1))
const runtime = ManagedRuntime.make(Countersign.layer({ databaseUrl: server.url, maxConnections: 16, config }))

try {
  const known = [...ledgerCases(runtime.runPromise, size), ...envelopeCases(size), ...gatewayCases(server.url, size)]
  const unknown = names.find((name) => !known.some((each) => each.name === name))
  if (unknown !== undefined) {
    throw new Error(
      `There is no case ${unknown}. Choose from ${[...new Set(known.map(({ name }) => name))].join(", ")}.`
    )
  }
  await Effect.runPromise(Countersign.migrate({ databaseUrl: server.url }))
  const cases: Array<Measurement> = []
  for (const each of known) {
    if (names.length > 0 && !names.includes(each.name)) continue
    console.error(`${each.name}, ${each.callers} at once`)
    cases.push(await measure(each))
  }
  if (values.json) console.log(JSON.stringify({ cases }))
  else console.table(cases)
} finally {
  await runtime.dispose()
}
