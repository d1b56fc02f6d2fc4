#!/usr/bin/env node
// Loading Effect's several hundred files takes a second, so there is a second build with Effect bundled in. It cannot
// serve a command that loads a configuration file, which has to share one copy of Effect and Countersign with us.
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

const command = process.argv.slice(2).find((argument) => argument !== "--json") ?? "--help"
await import(new URL(needNoConfiguration.has(command) ? "cli-bundled.js" : "cli-shared.js", import.meta.url).href)

export {}
