// The package as a new user gets it: in an empty project, outside the checkout, on the embedded database.
import { execFile, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync
} from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { promisify } from "node:util"
import { describeOnServer, scratchFolder, serverDatabase } from "@countersign/testing"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { brokenLinksIn, pagesIn } from "./manual.fixture.js"
import { fromRoot, launch } from "./process.fixture.js"

const cwd = mkdtempSync(join(tmpdir(), "countersign-installed-"))
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_(registry|cache)$)|NODE_PATH)/.test(name)
)
const env = { ...Object.fromEntries(inherited), DATABASE_URL: "", COUNTERSIGN_DATA_DIR: "" }
const bin = (name: string) => join(cwd, "node_modules/.bin", name)
const run = async (program: string, ...args: Array<string>) =>
  (await promisify(execFile)(program, args, { cwd, env })).stdout
const manifest = JSON.parse(readFileSync(fromRoot("package.json"), "utf8"))

const tarball = async () => {
  const printed = await run("npm", "pack", "--silent", "--ignore-scripts", fromRoot(""))
  return `./${printed.trim().split("\n").at(-1)}`
}

let server: ReturnType<typeof spawn>
let url: string

beforeAll(async () => {
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }')
  const source = process.env.INSTALL_FROM === "git" ? `git+file://${fromRoot("")}` : await tarball()
  const tools = ["@types/node", "esbuild"].map((name) => `${name}@${manifest.devDependencies[name]}`)
  await run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source, "jiti", ...tools)
  await run(bin("countersign"), "init")
  cpSync(fromRoot("apps/example/src/snippets/first-tool"), join(cwd, "first-tool"), { recursive: true })
  cpSync(fromRoot("apps/example/src/snippets/async-tools.ts"), join(cwd, "async-tools.ts"))
  server = spawn(bin("countersign"), ["--json", "dev", "--port", "0"], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "inherit"]
  })
  for await (const line of createInterface(server.stdout)) return void ({ url } = JSON.parse(line))
})

afterAll(async () => {
  if (server?.kill()) await once(server, "close")
  rmSync(cwd, { recursive: true })
})

it("holds the whole manual, and all that it links to", () => {
  const installed = join(cwd, "node_modules/countersign")
  expect(pagesIn(installed)).toEqual(pagesIn(fromRoot("")))
  expect(brokenLinksIn(installed)).toEqual([])
})

it("serves the console and its script", async () => {
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text())
  expect((await fetch(new URL(script, url))).headers.get("content-type")).toContain("javascript")
})

it("holds a call to the starter's tool", async () => {
  const token = (await run(bin("countersign"), "tokens", "create", "--for", "agent:dev")).trim()
  const answer = await fetch(`${url}/v1/tools/refund_order/calls`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ input: { orderId: "o1", cents: 100 } })
  })
  expect(await answer.json()).toMatchObject({ code: "APPROVAL_REQUIRED" })
})

it("runs the Effect and the Promise examples", async () => {
  const [, approvalId] = /Waiting for approval (\S+)/.exec(await run(bin("jiti"), "first-tool/call.ts"))
  await run(bin("countersign"), "approvals", "approve", approvalId, "--yes")
  expect(await run(bin("jiti"), "first-tool/call.ts")).toBe("Granted 2500 cents\n")
  expect(await run(bin("jiti"), "first-tool/call.ts")).toBe("Already granted 2500 cents\n")
  expect(await run(bin("jiti"), "async-tools.ts")).toMatch(/closed: .*true/)
})

const connect = async (transport: Parameters<Client["connect"]>[0]) => {
  const client = new Client({ name: "test", version: "1" })
  onTestFinished(() => client.close())
  await client.connect(transport)
  return client
}

const overStdio = (...args: Array<string>) =>
  connect(new StdioClientTransport({ command: bin("countersign"), args, cwd, env }))

it("serves the starter's tool over MCP, on HTTP and on stdio", async () => {
  const token = (await run(bin("countersign"), "tokens", "create", "--for", "agent:mcp")).trim()
  const requestInit = { headers: { authorization: `Bearer ${token}` } }
  for (const client of await Promise.all([
    connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit })),
    overStdio("mcp", "--as", "agent:mcp")
  ])) {
    const answer = await client.callTool({ name: "refund_order", arguments: { orderId: "o2", cents: 100 } })
    expect(JSON.stringify(answer)).toContain("APPROVAL_REQUIRED")
  }
})

it("holds a call at the gateway, and passes it on once it is approved", async () => {
  const client = await overStdio("gateway", "--", fromRoot("node_modules/.bin/mcp-server-everything"))
  const echo = async () => JSON.stringify(await client.callTool({ name: "echo", arguments: { message: "hello" } }))
  await run(bin("countersign"), "approvals", "approve", /approvals approve ([\w-]+)/.exec(await echo())[1], "--yes")
  expect(await echo()).toContain("Echo: hello")
})

it("gates a program from a shell script", async () => {
  const script = fromRoot("apps/example/src/snippets/elsewhere/deploy.sh")
  // The project's own folder has a configuration, which names other rules.
  mkdirSync(join(cwd, "site"))
  const printed = await run("env", `PATH=${bin("")}:${process.env.PATH}`, "sh", "-c", `cd site && . '${script}'`)
  expect(printed).toMatch(/^Approved \S+\nDeploying v1.4.0\n$/)
})

it("runs a user's tests on a throwaway ledger", async () => {
  cpSync(fromRoot("apps/example/src/snippets/elsewhere/testing"), join(cwd, "testing"), { recursive: true })
  for (const file of ["refund", "rules"]) expect(await run(bin("jiti"), `testing/${file}.spec.ts`)).toMatch(/pass 1/)
})

it("installs the hook, which then holds an agent's command", async () => {
  const project = join(cwd, "agent")
  mkdirSync(project)
  const own = { PATH: `${bin("")}:${process.env.PATH}`, HOME: join(project, "home") }
  const sh = (line: string, input = "") =>
    execFileSync("sh", ["-ec", line], { cwd: project, env: own, input }).toString()
  expect(sh(readFileSync(fromRoot("apps/example/src/snippets/agents/install.sh"), "utf8"))).toContain(
    "the hook answers"
  )
  const { hooks } = JSON.parse(readFileSync(join(project, ".claude/settings.local.json"), "utf8"))
  const event = { session_id: "s1", cwd: project, hook_event_name: "PreToolUse", tool_name: "Bash", tool_use_id: "t1" }
  const answer = sh(
    hooks.PreToolUse[0].hooks[0].command,
    JSON.stringify({ ...event, tool_input: { command: "touch x" } })
  )
  const { data } = JSON.parse(sh("countersign approvals list --json"))
  expect(data).toHaveLength(1)
  expect(answer).toContain(data[0].id)
})

describeOnServer("a bundle", () => {
  const project = join(cwd, "bundling")
  const sh = (line: string) => run("sh", "-ec", `cd '${project}'; ${line}`)
  /** Away from every node_modules. */
  const runAlone = (file: string, DATABASE_URL: string) => {
    const place = { cwd: scratchFolder(), env: { DATABASE_URL } }
    cpSync(join(project, "out", file), join(place.cwd, file))
    return launch(place, [file]).finished()
  }

  beforeAll(async () => {
    cpSync(fromRoot("apps/example/src/snippets/bundling"), project, { recursive: true })
    const others = ["http", "mcp", "client", "envelope", "proof"]
    const uses = others.map((name) => `import * as ${name} from "countersign/${name}"; Object.values(${name})\n`)
    appendFileSync(join(project, "app.ts"), uses.join(""))
    await sh(". ./bundle.sh")
  })

  it.each(["app.cjs", "app.mjs"])("from esbuild runs alone, and says what it cannot carry: %s", async (file) => {
    expect(await runAlone(file, await serverDatabase({ migrated: false }))).toBe("Shipped ord_1 1\n")
    await expect(runAlone(file, "")).rejects.toThrow(/ffi-rs cannot be bundled.*Install it there.*DATABASE_URL/)
  })

  it("uses the embedded database where its packages are installed", async () => {
    const place = { cwd: project, env: { COUNTERSIGN_DATA_DIR: join(cwd, ".countersign") } }
    expect(await launch(place, ["out/app.cjs"]).finished()).toBe("Shipped ord_1 1\n")
  })

  it("from Next.js answers in a route handler", async () => {
    await run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "next@16", "react@19", "react-dom@19")
    // As JavaScript, or Next.js would install TypeScript.
    const site = join(cwd, "next")
    await sh(`npx esbuild route.ts ship.ts count.ts --outdir='${site}/app/ship'`)
    const DATABASE_URL = await serverDatabase({ migrated: false })
    const place = { cwd: site, env: { DATABASE_URL, NEXT_TELEMETRY_DISABLED: "1", NODE_ENV: "production" } }
    await launch(place, [bin("next"), "build"]).finished()
    const started = launch(place, [bin("next"), "start", "--hostname", "127.0.0.1", "--port", "0"])
    const [, address] = await started.printed(/(http:\S+:\d+)[^]*Ready/)
    expect(await (await fetch(`${address}/ship`, { method: "POST" })).json()).toEqual(["Shipped ord_1", 1])
  })
})

it("has types for every entry point", async () => {
  const entries = Object.keys(manifest.exports).filter((path) => !path.endsWith(".json"))
  const imports = entries.map((path, at) => `export * as entry${at} from "${path.replace(".", "countersign")}"`)
  const misuse =
    'import { openLedger } from "countersign/promises"\n// @ts-expect-error\nawait (await openLedger()).append({})'
  writeFileSync(join(cwd, "entries.ts"), [...imports, misuse].join("\n"))
  const compilerOptions = { strict: true, module: "nodenext", noEmit: true, skipLibCheck: true, types: ["node"] }
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }))
  expect(await run(process.execPath, fromRoot("node_modules/typescript-native/bin/tsc"))).toBe("")
})

// It comes last, since all that is above must work with no framework installed.
it("gates the client's calls and the tools of each agent framework, and keeps their types", async () => {
  const adapters = ["ai-sdk", "openai-agents", "langgraph"]
  const frameworks = ["ai", "@openai/agents", "@langchain/core", "@langchain/langgraph", "langchain", "zod"]
  expect(frameworks.slice(0, -1).filter((name) => existsSync(join(cwd, "node_modules", name)))).toEqual([])
  const versions = frameworks.map((name) => `${name}@${manifest.devDependencies[name]}`)
  await run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...versions)
  const place = { cwd: join(cwd, "agents"), env: { ...env, LANGSMITH_TRACING: "false" } }
  cpSync(fromRoot("apps/example/src/snippets/elsewhere"), place.cwd, { recursive: true })
  const typed = adapters.map(
    (name, at) => `import { gateTools as gate${at} } from "countersign/${name}"
      import { refund as own${at} } from "./yours/${name}.js"`
  )
  const checks = `declare const options: Parameters<typeof gate0>[1]
    type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
    const gated = [gate0({ own0 }, options).own0, gate1([own1], options)[0], gate2([own2], options)[0]] as const
    true satisfies Same<typeof gated, readonly [typeof own0, typeof own1, typeof own2]>`
  writeFileSync(join(place.cwd, "typed.ts"), [...typed, checks].join("\n"))
  expect(await run(process.execPath, fromRoot("node_modules/typescript-native/bin/tsc"))).toBe("")

  const cli = (...args: Array<string>) => launch(place, [bin("countersign"), ...args])
  const [, address] = await cli("dev", "--port", "0", "--rules", "countersign.yaml").printed(/Serving (\S+)\/v1/)
  const token = await cli("tokens", "create", "--for", "agent:support").finished()
  const connected = { ...place, env: { ...place.env, COUNTERSIGN_URL: address, COUNTERSIGN_TOKEN: token } }
  for (const name of ["client", ...adapters]) {
    const agent = launch(connected, [bin("jiti"), `${name}.ts`])
    await cli("approvals", "approve", (await agent.printed(/approve (\S+)\n/))[1], "--yes").finished()
    expect(await agent.finished()).toMatch(name === "client" ? /re_2\n$/ : /Refunded 25000 cents\n$/)
  }
})
