#!/usr/bin/env node
import { runProcess } from "@countersign/runtime"
import * as NodeContext from "@effect/platform-node/NodeContext"
import { Effect } from "effect"
import { createRequire } from "node:module"
import { arrange, split } from "./Arguments.js"
import type { Group } from "./Commands.js"
import { approvals } from "./commands/approvals.js"
import { entries, timeline } from "./commands/entries.js"
import { exportEntries } from "./commands/export.js"
import { init } from "./commands/init.js"
import { migrate } from "./commands/migrate.js"
import { record } from "./commands/record.js"
import { status } from "./commands/status.js"
import { worker } from "./commands/worker.js"
import { report } from "./Failure.js"
import { help } from "./Help.js"
import { write } from "./Output.js"

const countersign: Group = {
  name: "countersign",
  summary: "An action ledger: admit an action, hold it for approval, run it once, record it, export it.",
  commands: [init, migrate, status, record, entries, timeline, approvals, exportEntries, worker],
  details: `The database is DATABASE_URL, or else an embedded one in COUNTERSIGN_DATA_DIR (default .countersign).
Exit status: 0 done, 1 refused or failed, 2 wrong usage.`
}

const version = (): string =>
  (createRequire(import.meta.url)("countersign/package.json") as { version: string }).version

const invocation = split(countersign, process.argv.slice(2))
const has = (...names: ReadonlyArray<string>): boolean => invocation.flags.some(({ name }) => names.includes(name))

Effect.gen(function* () {
  if (has("--help", "-h")) return yield* write(help(invocation.path, invocation.node))
  if (has("--version")) return yield* write(`${version()}\n`)
  const [command, args] = yield* arrange(invocation)
  yield* command.run(args)
}).pipe(
  Effect.as(0),
  Effect.catchAll((failure) => report(failure, invocation.path, has("--json"))),
  Effect.provide(NodeContext.layer),
  runProcess
)
