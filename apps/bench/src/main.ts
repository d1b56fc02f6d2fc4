import { parseArgs } from "node:util"
import { findPostgres, startPostgres } from "@countersign/testing/postgres"
import type { RulesData } from "countersign"
import pg from "pg"
import { budgetCases } from "./BudgetCases.js"
import { bulkCases } from "./BulkCases.js"
import { type Case, measure, type Measurement } from "./Case.js"
import { readCases, writeCases } from "./ComparedCases.js"
import type { Contender } from "./Contender.js"
import { envelopeCases } from "./EnvelopeCases.js"
import { exportCases } from "./ExportCases.js"
import { fetchCases } from "./FetchCases.js"
import { gatewayCases } from "./GatewayCases.js"
import { measureGrowth } from "./Growth.js"
import { hookCases } from "./HookCases.js"
import { importCases } from "./ImportCases.js"
import { openOurs } from "./Ours.js"
import { openPromises } from "./Promises.js"
import { oneRule } from "./remote.config.js"
import { remoteCases } from "./RemoteCases.js"
import { replayCases } from "./ReplayCases.js"
import { growthTable, tableOf } from "./Report.js"
import { reportCases } from "./ReportCases.js"
import { hundredRules, oneLimit, rulesCases } from "./RulesCases.js"
import { servedFrom } from "./Served.js"
import { upgradeCases } from "./UpgradeCases.js"
import { waitCases } from "./WaitCases.js"
import { inProcess, overHttp } from "./Waiters.js"

const { values, positionals: names } = parseArgs({
  options: {
    json: { type: "boolean" },
    growth: { type: "boolean" },
    rounds: { type: "string", default: "5" },
    "warm-up": { type: "string", default: "15" },
    millis: { type: "string", default: "700" },
    entries: { type: "string", default: "1000000" }
  },
  allowPositionals: true
})

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}
const whole = (flag: "rounds" | "warm-up" | "millis" | "entries", least: number): number =>
  /^\d+$/.test(values[flag]) && Number(values[flag]) >= least
    ? Number(values[flag])
    : refuse(`--${flag} must be a whole number, from ${least}.`)
const most = { rounds: whole("rounds", 1), warmUpSeconds: whole("warm-up", 0) }
const [seconds, entries] = [whole("millis", 1) / 1000, whole("entries", 50_000)]

// It is installed apart from the project, so the project's type check cannot follow it.
const { openPeer } = (await import(new URL("../peer/Peer.js", import.meta.url).href)) as {
  openPeer: (databaseUrl: string) => Promise<Contender>
}

const bin = findPostgres() ?? refuse("The benchmark needs Postgres 15 or later. Install it, or set POSTGRES_BIN.")
const server = await startPostgres(bin, { durable: true })
// The server is a daemon, so it would outlive an interrupted run.
process.once("exit", server.stop)
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1))

const admin = new pg.Pool({ connectionString: server.url })
const opened: Array<Contender> = []
const inNewDatabase = async <Opened extends Contender>(open: (url: string) => Promise<Opened>): Promise<Opened> => {
  const name = `bench_${opened.length}`
  await admin.query(`create database ${name}`)
  const contender = await open(new URL(name, server.url).href)
  opened.push(contender)
  return contender
}
const ours = (rules?: RulesData) => inNewDatabase((url) => openOurs(url, rules))
const served = async () => servedFrom(await ours())
const contenders = async () => ({ ours: await ours(), peer: await inNewDatabase(openPeer) })

const runCases = async (): Promise<void> => {
  const writers = { ...(await contenders()), promises: await inNewDatabase(openPromises) }
  const known: ReadonlyArray<Case> = [
    ...writeCases(writers, await ours(), seconds),
    ...budgetCases(writers.ours, seconds),
    ...rulesCases(
      { plain: await ours(), ruled: await ours(hundredRules), limited: await ours(oneLimit) },
      seconds,
      entries / 10
    ),
    ...waitCases("waiters", inProcess(await ours()), seconds),
    ...waitCases("waiters-http", overHttp(await served()), seconds),
    ...remoteCases(await served(), await ours(oneRule), seconds),
    ...hookCases(await served(), seconds),
    ...gatewayCases(writers.ours, Math.ceil(300 * seconds)),
    ...envelopeCases(entries / 100),
    ...fetchCases(await ours(), seconds, entries * 0.016),
    ...bulkCases(writers.ours, await ours(), Math.round(entries / 40)),
    ...importCases(ours, () => inNewDatabase(openPeer), Math.round(entries / 40)),
    ...exportCases((await ours()).databaseUrl, Math.round(entries / 40)),
    ...replayCases(await ours(), Math.round(entries / 40)),
    ...reportCases(await ours(), await ours(), Math.round(entries / 10)),
    ...upgradeCases(admin, server.url, entries),
    ...readCases(await contenders(), seconds, entries)
  ]
  const unknown = names.find((name) => !known.some((each) => each.name === name))
  if (unknown !== undefined) {
    refuse(`There is no case ${unknown}. Choose from ${[...new Set(known.map(({ name }) => name))].join(", ")}.`)
  }

  const cases: Array<Measurement> = []
  for (const each of known.filter(({ name, onlyByName }) =>
    names.length === 0 ? !onlyByName : names.includes(name)
  )) {
    console.error(`${Math.round(process.uptime())} s: ${each.name}, ${each.callers} at once`)
    cases.push(await measure(each, most))
  }
  console.log(values.json ? JSON.stringify({ cases }) : tableOf(cases))
}

const runGrowth = async (): Promise<void> => {
  const growth = await measureGrowth(await ours(), await ours(), entries, seconds)
  console.log(values.json ? JSON.stringify({ growth }) : growthTable(growth))
}

await (values.growth ? runGrowth() : runCases())
await Promise.all([admin.end(), ...opened.map(({ close }) => close())])
