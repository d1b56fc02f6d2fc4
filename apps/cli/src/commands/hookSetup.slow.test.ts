// The built doctor, against a server.
import { writeFileSync } from "node:fs"
import { cli } from "@countersign/testing"
import { startServer } from "@countersign/testing/server"
import { expect, it } from "vitest"
import { ownHome } from "../agents/home.fixture.js"

it.each([
  ["ls", []],
  ["countersign", [/approve its own calls/]],
  ["cat", [/read its token/]]
])("says what is wrong with a server's rules that allow %s", async (command, messages) => {
  const { url, tokenFor } = await startServer({
    rules: { rules: [{ name: "a", action: "shell.run", command, then: "allow" }] }
  })
  const { cwd, run, json } = cli(ownHome())
  writeFileSync(`${cwd}/token`, (await tokenFor("agent:coder")).secret)
  await json(["hook", "install", "claude-code", "--url", url, "--token-file", "token"])
  const { problems } = JSON.parse((await run(["hook", "doctor", "claude-code", "--json"])).stdout)
  expect(problems).toEqual(messages.map((it) => ({ code: "RULES_TOO_WIDE", message: expect.stringMatching(it) })))
})
