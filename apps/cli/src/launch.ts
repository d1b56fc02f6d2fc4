#!/usr/bin/env node
// Loading Effect's several hundred files takes a second, so there is a second build with Effect bundled in. It cannot
// serve a command that loads a configuration file, which has to share one copy of Effect and Countersign with us.
import { existsSync } from "node:fs"

const needNoConfiguration = new Set([
  "--help",
  "--version",
  "actions",
  "approvals",
  "delegations",
  "entries",
  "envelope",
  "erase",
  "export",
  "exporters",
  "init",
  "jobs",
  "keygen",
  "migrate",
  "payloads",
  "proof",
  "rebuild",
  "record",
  "reversals",
  "status",
  "timeline",
  "tokens",
  "verify"
])

const args = process.argv.slice(2, process.argv.includes("--") ? process.argv.indexOf("--") : undefined)
const command = args.find((argument) => argument !== "--json") ?? "--help"
const hasConfiguration = args.some((argument) => argument.startsWith("--config")) || existsSync("effect.config.ts")
const build = hasConfiguration && !needNoConfiguration.has(command) ? "cli-shared.js" : "cli-bundled.js"
await import(new URL(build, import.meta.url).href)
