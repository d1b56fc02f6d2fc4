// A claim and its report over loopback, beside the same call through the gate in this process.
import { spawn } from "node:child_process"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { freePort } from "@countersign/testing/postgres"
import { type Client, createClient } from "countersign/client"
import { type Case, expectCount, keepBusy, type Round } from "./Case.js"
import { countSucceeded } from "./ComparedCases.js"
import type { Ours } from "./Ours.js"
import { countersign, program } from "./Program.js"

const organizationId = "default"

const config = fileURLToPath(new URL("remote.config.ts", import.meta.url))

const bareServer = `require("node:http")
  .createServer((request, response) => request.resume().on("end", () => response.end("{}")))
  .listen(process.argv[1], "127.0.0.1")`

/** Starts a server that takes its port as its last argument, and gives its URL. It ends with this process. */
const start = async (args: ReadonlyArray<string>, env: Record<string, string>): Promise<string> => {
  const port = await freePort()
  const child = spawn(process.execPath, [...args, String(port)], { env, stdio: "ignore" })
  child.unref()
  process.once("exit", () => child.kill("SIGKILL"))
  const url = `http://127.0.0.1:${port}`
  while (!(await fetch(`${url}/v1/health/live`).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`A server of the case remote exited with ${child.exitCode}.`)
    await sleep(100)
  }
  return url
}

const startBoth = async ({ databaseUrl }: Ours): Promise<Readonly<{ client: Client; bareUrl: string }>> => {
  const [url, bareUrl, { stdout }] = await Promise.all([
    start([program, "serve", "--config", config, "--port"], { DATABASE_URL: databaseUrl }),
    start(["--eval", bareServer], {}),
    countersign(databaseUrl, ["tokens", "create", "--for", "agent:bench"])
  ])
  return { client: createClient({ url, token: String(stdout) }), bareUrl }
}

const post = async (url: string, body: object): Promise<unknown> =>
  (await fetch(url, { method: "POST", body: JSON.stringify(body) })).json()

/** `served` is only a database for the server. `inProcess` has the same rule. */
export const remoteCases = (served: Ours, inProcess: Ours, seconds: number): ReadonlyArray<Case> => {
  let started: ReturnType<typeof startBoth> | undefined
  const servers = (): ReturnType<typeof startBoth> => (started ??= startBoth(served))

  const counted =
    (ledger: Ours, callers: number, call: (id: string) => Promise<unknown>): Round =>
    async () => {
      const before = await countSucceeded(ledger, organizationId, "gate")
      const timing = await keepBusy(callers, seconds, () => call(crypto.randomUUID()))
      expectCount("calls", await countSucceeded(ledger, organizationId, "gate"), before + timing.latencies.length)
      return timing
    }

  const twoRoundTrips = async (): Promise<unknown> => {
    const { bareUrl } = await servers()
    await post(bareUrl, { action: "gate", input: { id: crypto.randomUUID() } })
    return post(bareUrl, { outcome: "succeeded", value: { done: true } })
  }

  return [1, 16].map((callers) => ({
    name: "remote",
    callers,
    settles: true,
    prepare: servers,
    ours: counted(served, callers, async (id) =>
      (await servers()).client.run("gate", { id }, () => ({ done: true }), { key: id })
    ),
    baseline: counted(inProcess, callers, (id) => inProcess.writes.gate(organizationId, id)),
    floor: () => keepBusy(callers, seconds, twoRoundTrips)
  }))
}
