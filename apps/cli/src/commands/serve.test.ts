import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { repositoryRoot, testDatabase } from "@countersign/testing"
import { expect, it, vi } from "vitest"
import { cli } from "../cli.fixture.js"

// Its tool runs until the test lets it end.
const config = `
import { existsSync, writeFileSync } from "node:fs"
import { defineTool } from "${repositoryRoot}dist/index.js"
import { Effect, Schema } from "${repositoryRoot}node_modules/effect/dist/esm/index.js"

const ended = Effect.repeat(Effect.sleep(20), { until: () => existsSync("end") })
const slow = defineTool({
  name: "slow",
  description: "",
  input: Schema.Struct({ id: Schema.String }),
  action: { name: "job.run", targetType: "job", commandTargetField: "id" },
  handler: () => Effect.sync(() => writeFileSync("begun", "")).pipe(Effect.zipRight(ended), Effect.as("done"))
})
const rules = [{ name: "ops", action: "shell.run", then: "hold", policy: { approverScope: "ops:approve" } }]
export default { tools: [slow], rules: { rules } }
`

it("serves on a port that the system picks, refuses a busy one, and finishes its calls on SIGTERM", async () => {
  const { cwd, start, run } = cli((await testDatabase()).env)
  writeFileSync(join(cwd, "effect.config.ts"), config)
  const dev = start(["dev", "--port", "0"])
  const [, url, port] = await vi.waitUntil(
    () => /^Serving (http:\/\/127\.0\.0\.1:(\d+))[^]*Ctrl-C/.exec(dev.output.stdout),
    60_000
  )
  expect(await start(["serve", "--port", port!]).finished).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("the port is in use")
  })

  const [ofConsole] = JSON.parse((await run(["tokens", "list", "--json"])).stdout).data
  expect(ofConsole.scopes).toContain("ops:approve")

  const token = await run(/npx countersign (.+)\)/.exec(dev.output.stdout)![1]!.split(" "))
  const call = fetch(`${url}/v1/tools/slow/calls`, {
    method: "POST",
    headers: { authorization: `Bearer ${token.stdout.trim()}`, "content-type": "application/json" },
    body: JSON.stringify({ input: { id: "j1" } })
  })
  await vi.waitUntil(() => existsSync(join(cwd, "begun")), 20_000)
  dev.child.kill("SIGTERM")
  await vi.waitUntil(async () => (await fetch(`${url}/v1/health/ready`)).status === 503, 20_000)
  writeFileSync(join(cwd, "end"), "")
  expect(await (await call).json()).toMatchObject({ value: "done" })
  expect((await dev.finished).status).toBe(0)
})
