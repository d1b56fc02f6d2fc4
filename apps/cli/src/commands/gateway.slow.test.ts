import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { cli as builtProgram, repositoryRoot, scratchFolder, testDatabase } from "@countersign/testing"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js"
import { expect, it, onTestFinished, vi } from "vitest"
import { cli } from "../cli.fixture.js"

const server = (name: string) => `${repositoryRoot}node_modules/@modelcontextprotocol/server-${name}/dist/index.js`
const node = process.execPath
const about = { name: "test", version: "1" }

const launch = (args: ReadonlyArray<string>, env: Record<string, string>, cwd = scratchFolder()) => ({
  command: node,
  args: [`${repositoryRoot}dist/cli.js`, "gateway", ...args],
  env,
  cwd,
  stderr: "ignore" as const
})

const oldClient = async (parameters: ConstructorParameters<typeof OldTransport>[0]) => {
  const client = new OldClient(about)
  onTestFinished(() => client.close())
  await client.connect(new OldTransport(parameters))
  return client
}

const textOf = (result: object): string => (result as { content: Array<{ text: string }> }).content[0]!.text
const approvalIn = (text: string): string => /apr_\w+/.exec(text)![0]

type Entries = { data: Array<{ actionName: string; status: string; principalType: string; principalId: string }> }

it("reads a file freely, holds a write, and writes once after an approval in another process", async () => {
  const { env } = await testDatabase()
  const operator = cli(env)
  const folder = realpathSync(scratchFolder())
  const [note, draft] = [join(folder, "note.txt"), join(folder, "draft.txt")]
  writeFileSync(note, "hello")
  const rules = ["--allow", "read_*", "--as", "agent:editor", "--allow=list_directory", "--hide", "move_file"]
  const client = await oldClient(launch([...rules, "--name", "files", "--", node, server("filesystem"), folder], env))

  const names = (await client.listTools()).tools.map(({ name }) => name)
  expect([names.includes("write_file"), names.includes("move_file")]).toEqual([true, false])
  expect(textOf(await client.callTool({ name: "read_text_file", arguments: { path: note } }))).toBe("hello")
  expect(textOf(await client.callTool({ name: "list_directory", arguments: { path: folder } }))).toContain("note.txt")
  const missing = await client.callTool({ name: "read_text_file", arguments: { path: draft } })
  expect([missing.isError, textOf(missing)]).toEqual([true, expect.stringMatching(/^ENOENT/)])

  const write = () => client.callTool({ name: "write_file", arguments: { path: draft, content: "signed" } })
  const held = textOf(await write())
  expect(held).toContain(`countersign approvals approve ${approvalIn(held)}`)
  expect(existsSync(draft)).toBe(false)
  await operator.json(["approvals", "approve", approvalIn(held), "--yes", "--as", "user:u1"])
  expect((await write()).isError).toBeFalsy()
  expect(readFileSync(draft, "utf8")).toBe("signed")
  rmSync(draft)
  expect(approvalIn(textOf(await write()))).not.toBe(approvalIn(held))
  expect(existsSync(draft)).toBe(false)

  const { data } = await operator.json<Entries>(["entries", "list", "--principal-id", "editor", "--order", "asc"])
  const outcomes = data.filter(({ actionName, status }) => actionName.startsWith("mcp.") && status !== "requested")
  expect(outcomes.map(({ actionName, status }) => `${actionName} ${status}`)).toEqual([
    "mcp.files.read_text_file succeeded",
    "mcp.files.list_directory succeeded",
    "mcp.files.read_text_file failed",
    "mcp.files.write_file succeeded"
  ])
})

it("keeps server-everything working, and keeps our variables from it", async () => {
  const { env } = await testDatabase()
  const secret = "a secret that signs envelopes"
  const ours = { ...env, PGAPPNAME: "x", COUNTERSIGN_ENVELOPE_SECRET: secret, COPY: secret }
  const [client, direct] = await Promise.all([
    oldClient(launch(["--allow", "*", "--", node, server("everything")], { ...ours, ITS_KEY: "k1" })),
    oldClient({ command: node, args: [server("everything")], stderr: "ignore" })
  ])
  const uri = (await direct.listResources()).resources[0]!.uri
  const asks: ReadonlyArray<(of: OldClient) => unknown> = [
    (of) => of.getInstructions(),
    async (of) => (await of.listTools()).tools.map(({ inputSchema: _, ...definition }) => definition),
    (of) => of.callTool({ name: "get-tiny-image" }),
    (of) => of.callTool({ name: "get-structured-content", arguments: { location: "Chicago" } }),
    (of) => of.callTool({ name: "get-sum", arguments: { a: "one" } }),
    (of) => of.listResources(),
    (of) => of.listResourceTemplates(),
    (of) => of.readResource({ uri }),
    (of) => of.readResource({ uri: "demo://nothing" }).catch(({ code, message }) => ({ code, message })),
    (of) => of.listPrompts(),
    (of) => of.getPrompt({ name: "simple-prompt" }),
    (of) =>
      of.complete({
        ref: { type: "ref/prompt", name: "completable-prompt" },
        argument: { name: "department", value: "E" }
      })
  ]
  for (const ask of asks) expect(await ask(client)).toEqual(await ask(direct))

  const onprogress = vi.fn()
  const long = { name: "trigger-long-running-operation", arguments: { duration: 0.3, steps: 3 } }
  await client.callTool(long, undefined, { onprogress })
  expect(onprogress).toHaveBeenCalledWith({ progress: 1, total: 3 })

  const logged = vi.fn()
  client.setNotificationHandler(LoggingMessageNotificationSchema, logged)
  await client.setLoggingLevel("debug")
  await client.subscribeResource({ uri })
  await vi.waitFor(() => expect(logged).toHaveBeenCalled())

  const seen = JSON.parse(textOf(await client.callTool({ name: "get-env" }))) as Record<string, string>
  expect(seen.ITS_KEY).toBe("k1")
  expect(Object.keys(ours).filter((name) => name in seen)).toEqual([])
})

it("serves a configured upstream to a client of the newest protocol, with reads held and hidden too", async () => {
  const { env } = await testDatabase()
  const operator = cli(env)
  const demo = {
    command: node,
    args: [server("everything")],
    prefix: "demo_",
    hide: ["prompts/get"],
    tools: { "resources/read": { approval: "required" } }
  }
  writeFileSync(join(operator.cwd, "effect.config.ts"), `export default ${JSON.stringify({ upstreams: { demo } })}`)
  const client = new Client(about, { versionNegotiation: { mode: { pin: "2026-07-28" } } })
  onTestFinished(() => client.close())
  await client.connect(new StdioClientTransport(launch(["--wait", "1m"], env, operator.cwd)))

  expect(client.getServerCapabilities()?.prompts).toBeUndefined()
  const { uri } = (await client.listResources()).resources[0]!
  await expect(client.readResource({ uri })).rejects.toThrow("APPROVAL_REQUIRED")
  const approved = (message = "") => operator.json(["approvals", "approve", approvalIn(message), "-y", "--as=user:u1"])
  let approving: Promise<unknown> | undefined
  const echoed = await client.callTool(
    { name: "demo_echo", arguments: { message: "hi" } },
    { onprogress: ({ message }) => void (approving ??= approved(message)) }
  )
  await approving
  expect(textOf(echoed)).toBe("Echo: hi")
})

it("says why it cannot start", async () => {
  const { run } = builtProgram({})
  const [missing, person] = await Promise.all([
    run(["gateway", "--", "./no-such-server", "--help", "--", "-y", "--key=s3cret"]),
    run(["gateway", "--as", "user:u1", "--", "server"])
  ])
  expect(missing).toEqual({
    status: 1,
    stdout: "",
    stderr: "countersign: The upstream server is unavailable: its command or working directory was not found.\n"
  })
  expect(person).toMatchObject({ status: 2, stderr: expect.stringContaining("--as agent:NAME") })
})
