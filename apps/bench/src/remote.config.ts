// The server of the cases that go over HTTP.
import { defineConfig, type RulesData } from "countersign"
import pg from "pg"
import { statementRate } from "./Statements.js"

// The benchmark sends a number of seconds, and gets this process's statements a second.
process.on("message", async (seconds: number) => process.send?.(await statementRate(pg.Client, seconds)))

export const oneRule = {
  rules: [{ name: "all", action: "gate", when: "size(input.id) > 0", then: "allow" }]
} satisfies RulesData

export default defineConfig({
  rules: {
    actions: ["gate", "approval"].map((name) => ({ name, targetType: "thing", commandTargetField: "id" })),
    rules: [...oneRule.rules, { name: "everyday", action: "shell.run", command: ["git status"], then: "allow" }]
  },
  search: false,
  serve: { requestsPerMinute: 1_000_000 }
})
