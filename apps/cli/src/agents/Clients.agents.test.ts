// Each real client, through the settings that `hook install` writes.
import { execFile } from "node:child_process"
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { scopes } from "@countersign/access"
import { repositoryRoot, scratchFolder } from "@countersign/testing"
import { startServer } from "@countersign/testing/server"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { claudeCode, type Client, codex, converse, gemini } from "./clients.fixture.js"
import { ownHome } from "./home.fixture.js"
import type { Script } from "./model.fixture.js"

const deskFor = (client: Client, name = "project") => {
  const env = ownHome()
  const project = join(scratchFolder(), name)
  mkdirSync(project)
  writeFileSync(join(project, "notes.txt"), "What the notes say\n")
  const desk = { project, home: env.HOME }
  const countersign = async (...args: Array<string>) => {
    const run = promisify(execFile)(process.execPath, [`${repositoryRoot}dist/cli.js`, "--json", ...args], {
      cwd: project,
      env: { ...env, PATH: process.env.PATH }
    })
    const { stdout, code = 0 } = await run.catch((failure) => failure)
    return { status: code, ...JSON.parse(stdout) }
  }
  return {
    ...desk,
    countersign,
    install: async (...args: Array<string>) => {
      const installed = await countersign("hook", "install", client.name, ...args)
      expect(installed).toMatchObject({ status: 0 })
      return installed
    },
    read: (file: string) => (existsSync(join(project, file)) ? readFileSync(join(project, file), "utf8") : undefined),
    play: async (script: Script) => {
      const { ended, output } = await converse(client, desk, script)
      expect(ended, output).toBe(true)
    }
  }
}

/** A server with the starter rules, and a client that trusts the hook. */
const served = async (client: Client, ...flags: Array<string>) => {
  const desk = deskFor(client)
  const [tokenFile, rules] = [join(desk.home, "token"), join(desk.home, "rules.yaml")]
  writeFileSync(tokenFile, "")
  await desk.install("--token-file", tokenFile, "--rules", rules)
  const server = await startServer({ rules })
  const { secret } = await server.tokenFor("user:maria", { actorType: "staff", scopes: Object.values(scopes) })
  const asMaria = async (path: string, body?: object) => {
    const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" }
    const answer = await fetch(`${server.url}/v1/${path}`, {
      headers,
      ...(body && { method: "POST", body: JSON.stringify(body) })
    })
    expect(answer.ok, await answer.clone().text()).toBe(true)
    return answer.json()
  }
  const pending = async () => (await asMaria("approvals?status=pending")).data
  const approve = async () => {
    const [request, ...others] = await pending()
    expect(others).toEqual([])
    await asMaria(`approvals/${request.id}/approve`, { confirmed: true })
  }
  const signIn = async (more = {}) => writeFileSync(tokenFile, (await server.tokenFor("agent:coder", more)).secret)
  await signIn()
  const { settings } = await desk.install("--url", server.url, "--token-file", tokenFile, ...flags)
  return { ...desk, server, settings, asMaria, pending, approve, signIn }
}

describe.each([claudeCode, codex, gemini])("$name", (client) => {
  const { shell, write } = client

  it("runs what is allowed, never what is denied, what is held once it is approved, and nothing without the server", async () => {
    const { project, server, settings, countersign, asMaria, pending, approve, read, play, ...desk } =
      await served(client)
    const doctor = () => countersign("hook", "doctor", client.name)
    expect(await doctor()).toMatchObject({ status: client === claudeCode ? 0 : 1 })
    await client.trust({ project, home: desk.home })
    expect(await doctor()).toMatchObject({ status: 0, problems: [] })
    expect(await pending()).toEqual([])

    await play(
      (async function* () {
        expect(yield shell("cat notes.txt")).toContain("What the notes say")
        expect(yield shell(`rm ${settings}`)).toContain("part of the gate")
        expect(yield write(join(project, "countersign.yaml"), "rules: []")).toContain("part of the gate")
        expect([existsSync(settings), read("countersign.yaml")]).toEqual([true, undefined])

        expect(yield write(join(project, "new.txt"), "new")).toContain((await pending())[0].id)
        expect(read("new.txt")).toBeUndefined()
        await approve()
        yield write(join(project, "new.txt"), "new")
        expect(read("new.txt")).toBe("new\n")

        const line = "ls && echo ran >> runs.txt"
        expect(yield shell(line)).toContain((await pending())[0].id)
        expect(read("runs.txt")).toBeUndefined()
        await approve()
        yield shell(line)
        expect(read("runs.txt")).toBe("ran\n")
        expect(yield shell(line)).toContain((await pending())[0].id)
        expect(read("runs.txt")).toBe("ran\n")

        await server.stop()
        const heard = yield shell("cat notes.txt")
        expect(heard).toContain(server.url)
        expect(heard).not.toContain("What the notes say")
      })()
    )
    expect(await doctor()).toMatchObject({ status: 1, problems: [{ code: "HOOK_FAILED" }] })
  })

  it("waits for a decision, and is blocked once Node.js is gone", async () => {
    const { pending, approve, read, play, settings, ...desk } = await served(client, "--wait", "1m")
    // Node.js behind a file of our own, which can go away.
    const node = join(desk.home, "node")
    writeFileSync(node, `#!/bin/sh\nexec "${process.execPath}" "$@"\n`, { mode: 0o755 })
    writeFileSync(settings, readFileSync(settings, "utf8").replaceAll(process.execPath, node))
    await client.trust(desk)
    await play(
      (async function* () {
        const approved = vi.waitUntil(async () => (await pending()).length > 0, 60_000).then(approve)
        yield shell("echo ran >> runs.txt")
        await approved
        expect(read("runs.txt")).toBe("ran\n")

        writeFileSync(node, "#!/bin/sh\nexit 1\n")
        expect(yield shell("echo ran >> runs.txt")).toContain("countersign hook doctor")
        rmSync(node)
        expect(yield shell("echo ran >> runs.txt")).toContain("countersign hook doctor")
        expect(read("runs.txt")).toBe("ran\n")
      })()
    )
  })

  it("hears an operator's instruction in place of a call, and runs nothing once it is stopped", async () => {
    vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "s".repeat(32))
    onTestFinished(() => void vi.unstubAllEnvs())
    const { asMaria, signIn, ...desk } = await served(client)
    const session = { workerSession: "w1", task: "t1" }
    await asMaria("sessions", { ...session, leaseGeneration: "1" })
    await signIn({ envelopeSession: session })
    await client.trust(desk)
    const heard: Array<string> = []
    const { output } = await converse(
      client,
      desk,
      (async function* () {
        await asMaria("sessions/correct", { ...session, instruction: "Mind the tests." })
        heard.push(yield shell("cat notes.txt"), yield shell("cat notes.txt"))
        await asMaria("sessions/correct", { ...session, stopped: true })
        heard.push(yield shell("cat notes.txt"))
      })()
    )
    expect(heard, output).toEqual([
      expect.stringMatching(/Instruction from your operator[^]*Mind the tests/),
      expect.stringContaining("What the notes say"),
      // The others end their turn, so the model is not asked again.
      ...(client === codex ? [expect.stringContaining("stopped")] : [])
    ])
  })

  it("holds a first command after one install, with no server, in a folder that needs quoting", async () => {
    const { install, countersign, read, play, ...desk } = deskFor(client, "it's $HOME; a project")
    await install()
    await client.trust(desk)
    let heard = ""
    await play(
      (async function* () {
        heard = yield shell("touch made")
      })()
    )
    const { data } = await countersign("approvals", "list", "--status", "pending")
    expect(data).toHaveLength(1)
    expect(heard).toContain(data[0].id)
    expect(read("made")).toBeUndefined()
  })
})
