import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { cli, repositoryRoot, testDatabase } from "@countersign/testing"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { expect, it, onTestFinished, vi } from "vitest"

const everything = [
  process.execPath,
  `${repositoryRoot}node_modules/@modelcontextprotocol/server-everything/dist/index.js`
]
const example = `${repositoryRoot}apps/example/src/snippets/rules/effect.config.ts`

const inFolder = async (files: Record<string, unknown>) => {
  const { env } = await testDatabase()
  const program = cli(env)
  const write = (name: string, data: unknown) => writeFileSync(join(program.cwd, name), JSON.stringify(data))
  for (const [name, data] of Object.entries(files)) write(name, data)
  return { ...program, env, write }
}

it("puts the gateway's tools and reads under rules, and tells the model why", async () => {
  const rules = [
    { name: "greetings", action: "mcp.demo.echo", when: "input.message == 'hello'", then: "allow" },
    { name: "shouting", action: "mcp.demo.echo", when: "input.message == 'HEY'", then: "hold" },
    { name: "rude", action: "mcp.demo.echo", when: "input.message == 'boo'", then: "deny", message: "Be kind." },
    { name: "private", action: "mcp.demo/resources/read", then: "deny", message: "Not for agents." }
  ]
  const { cwd, env } = await inFolder({ "rules.json": { rules } })
  const client = new Client({ name: "test", version: "1" })
  onTestFinished(() => client.close())
  const args = [
    `${repositoryRoot}dist/cli.js`,
    "gateway",
    "--name",
    "demo",
    "--rules",
    "rules.json",
    "--",
    ...everything
  ]
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env, stderr: "ignore" }))
  const echo = (message: string) => client.callTool({ name: "echo", arguments: { message } })

  expect(await echo("hello")).toMatchObject({ content: [{ text: "Echo: hello" }] })
  expect(await echo("boo")).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("Be kind.") }] })
  const held = await echo("HEY")
  expect(held.content[0].text).toMatch(/The rule shouting holds.*countersign approvals approve/s)
  expect(JSON.stringify(held).replaceAll("\\", "")).toContain('"rules":["shouting"]')
  const [{ uri }] = (await client.listResources()).resources
  await expect(client.readResource({ uri })).rejects.toThrow("Not for agents.")
})

it("serves under a file, takes its change, and keeps the old rules when it breaks", async () => {
  const only = (then: string) => ({ rules: [{ name: "echoes", action: "mcp.demo.echo", then }] })
  const { cwd, start, json, write } = await inFolder({ "rules.json": only("allow") })
  const upstreams = { demo: { command: everything[0], args: everything.slice(1) } }
  writeFileSync(join(cwd, "effect.config.ts"), `export default ${JSON.stringify({ upstreams })}`)
  const { output } = start(["serve", "--port", "0", "--rules", "rules.json"])
  const [url] = await vi.waitUntil(() => /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout), 60_000)
  const { secret } = await json(["tokens", "create", "--for", "agent:clerk"])
  const echo = async () => {
    const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" }
    const body = JSON.stringify({ input: { message: "hi" } })
    return (await fetch(`${url}/v1/tools/echo/calls`, { method: "POST", headers, body })).json()
  }
  const denial = { code: "AUTHORIZATION_DENIED", rules: ["echoes"] }

  expect(await echo()).toMatchObject({ value: { content: [{ text: "Echo: hi" }] } })
  write("rules.json", only("deny"))
  await vi.waitUntil(() => output.stderr.includes("The rules in rules.json are in use"), 30_000)
  expect(await echo()).toMatchObject(denial)
  write("rules.json", only("alow"))
  await vi.waitUntil(
    () => /error.*The rules in rules.json are not in use.*rules\[0\]\.then/i.test(output.stderr),
    30_000
  )
  expect(await echo()).toMatchObject(denial)
})

it.each([
  ["gateway", "--", ...everything],
  ["dev", "--port", "0"],
  ["mcp", "--as", "agent:a"]
])("refuses to start on a broken file: %s", async (command, ...rest) => {
  const { run } = await inFolder({ "rules.json": { rules: [{ name: "a", action: "*", then: "alow" }] } })
  expect(await run([command, "--rules", "rules.json", ...rest])).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(/rules\.json:1:\d+: rules\[0\]\.then/)
  })
})

it("refuses two sources of rules, and warns of a file that it does not use", async () => {
  const { run } = await inFolder({ "countersign.yaml": "not even rules" })
  const mcp = (...more: ReadonlyArray<string>) => run(["mcp", "--as", "agent:a", ...more])
  expect(await mcp("--config", example, "--rules", "countersign.yaml")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not both")
  })
  expect(await mcp()).toMatchObject({ status: 0, stderr: expect.stringContaining("No rules are in use") })
})
