import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { ActiveRules } from "@countersign/actions"
import { Unavailable } from "@countersign/model"
import { agent, call, createRefunds, refundTool, scratchFolder, start } from "@countersign/testing"
import { metrics } from "@opentelemetry/api"
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics"
import { Effect, Logger, TestClock, TestContext } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { openRulesFile } from "./RulesFile.js"

const denying = (...names: ReadonlyArray<string>): string =>
  `rules:\n${names.map((name) => `  - { name: ${name}, action: "*", then: deny }\n`).join("")}`

const following = async (prepare = (file: string) => writeFileSync(file, denying("first"))) => {
  const { run } = await start()
  const file = join(scratchFolder(), "countersign.yaml")
  prepare(file)
  const real = await run(ActiveRules)
  const database = { down: false }
  const activate: typeof real.activate = (...given) =>
    database.down ? new Unavailable({ reason: "Unreachable", message: "It is down." }) : real.activate(...given)
  const follower = await run(Effect.provideService(openRulesFile("default", file), ActiveRules, { ...real, activate }))
  const errors: Array<string> = []
  const logger = Logger.make(({ logLevel, message }) => logLevel.label === "ERROR" && errors.push(String(message)))
  const looking = Effect.provide(follower.look, Logger.replace(Logger.defaultLogger, logger))
  const look = (times = 2) => run(Effect.repeatN(looking, times - 1))
  const inUse = () => real.current()?.set.rules.map(({ name }) => name)
  return { ...follower, run, file, database, errors, looking, look, inUse }
}

it("takes a file that is renamed over the old one, but not one that is half written", async () => {
  const { file, look, inUse, errors } = await following()
  for (const passing of ["", denying("second"), undefined]) {
    if (passing === undefined) rmSync(file)
    else writeFileSync(file, passing)
    await look(1)
    expect(inUse()).toEqual(["first"])
  }
  writeFileSync(`${file}~`, denying("second", "third"))
  renameSync(`${file}~`, file)
  await look()
  expect([inUse(), errors]).toEqual([["second", "third"], []])
})

it("follows a link whose folder is swapped, as a ConfigMap's is", async () => {
  const publish = (file: string, name: string) => {
    const at = (path: string) => join(file, "..", path)
    mkdirSync(at(name))
    writeFileSync(at(`${name}/rules`), denying(name))
    symlinkSync(name, at("..next"))
    renameSync(at("..next"), at("..data"))
  }
  const { file, look, inUse } = await following((file) => (publish(file, "first"), symlinkSync("..data/rules", file)))
  publish(file, "second")
  await look()
  expect(inUse()).toEqual(["second"])
})

it.each<[string, (file: string) => void]>([
  ["broken", (file) => writeFileSync(file, denying("second").replace("deny", "dney"))],
  ["in Latin-1", (file) => writeFileSync(file, `${denying("second")}# Zürich`, "latin1")],
  ["empty", (file) => writeFileSync(file, "")],
  ["missing", (file) => rmSync(file)]
])("keeps the old rules while the file is %s, and says so again each minute", async (_, spoil) => {
  const { run, file, look, looking, inUse, errors, isStale } = await following()
  spoil(file)
  const looks = Effect.repeatN(looking, 5)
  await run(Effect.provide(Effect.all([looks, TestClock.adjust("1 minute"), looks]), TestContext.TestContext))
  expect([inUse(), isStale()]).toEqual([["first"], true])
  expect(errors).toEqual(Array(2).fill(expect.stringContaining(`The rules in ${file} are not in use`)))

  writeFileSync(file, denying("first"))
  await look()
  expect([inUse(), isStale(), errors.length]).toEqual([["first"], false, 2])
})

it("takes a change once it can be recorded", async () => {
  const { file, look, inUse, errors, isStale, database } = await following()
  database.down = true
  writeFileSync(file, denying("second"))
  await look(4)
  expect([inUse(), isStale(), errors]).toEqual([["first"], true, [expect.stringContaining("It is down.")]])
  database.down = false
  await look(1)
  expect([inUse(), isStale()]).toEqual([["second"], false])
})

it("refuses to start on a broken file, and follows a good one that the configuration names", async () => {
  const [rules, tool] = [join(scratchFolder(), "rules.yaml"), refundTool()]
  await expect(start({ tools: [tool], rules })).rejects.toThrow("rules.yaml")
  writeFileSync(rules, denying("first"))
  const { run, fail } = await start({ tools: [tool], rules })
  await run(createRefunds)
  const deniedBy = async () => (await fail(call(agent(), tool, { invoice: "i1", amount: 1 }))).rules
  expect(await deniedBy()).toEqual(["first"])
  writeFileSync(rules, denying("second"))
  await vi.waitFor(async () => expect(await deniedBy()).toEqual(["second"]), 30_000)
})

it("has a metric for a file that it cannot take", async () => {
  const reader = new (class extends MetricReader {
    protected onForceFlush = async () => {}
    protected onShutdown = async () => {}
  })()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  onTestFinished(() => metrics.disable())
  const stale = async () =>
    (await reader.collect()).resourceMetrics.scopeMetrics
      .flatMap((scope) => scope.metrics)
      .find(({ descriptor }) => descriptor.name === "countersign.rules.stale")?.dataPoints[0]?.value

  const rules = join(scratchFolder(), "rules.yaml")
  writeFileSync(rules, denying("first"))
  await start({ rules })
  expect(await stale()).toBe(0)
  rmSync(rules)
  await vi.waitFor(async () => expect(await stale()).toBe(1), 30_000)
})
