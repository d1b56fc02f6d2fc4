import { parseArgs } from "node:util"
import { findPostgres, startPostgres } from "@countersign/testing/postgres"
import { Countersign } from "countersign"
import { Effect, ManagedRuntime } from "effect"
import { measure, type Measurement } from "./Case.js"
import { config, ledgerCases } from "./LedgerCases.js"

const { values, positionals: names } = parseArgs({ options: { json: { type: "boolean" } }, allowPositionals: true })

const bin = findPostgres()
if (bin === undefined) throw new Error("The benchmark needs Postgres 15 or later. Install it, or set POSTGRES_BIN.")
const server = await startPostgres(bin, { durable: true })
const runtime = ManagedRuntime.make(Countersign.layer({ databaseUrl: server.url, maxConnections: 16, config }))

try {
  await Effect.runPromise(Countersign.migrate({ databaseUrl: server.url }))
  const cases: Array<Measurement> = []
  for (const each of ledgerCases(runtime.runPromise)) {
    if (names.length > 0 && !names.includes(each.name)) continue
    console.error(`${each.name}, ${each.callers} at once`)
    cases.push(await measure(each))
  }
  if (values.json) console.log(JSON.stringify({ cases }))
  else console.table(cases)
} finally {
  await runtime.dispose()
  server.stop()
}
