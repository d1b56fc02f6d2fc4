import { createRequire } from "node:module"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { type Case, expectCount, percentile } from "./Case.js"
import { program } from "./Program.js"

const { resolve } = createRequire(import.meta.url)

const connect = async (args: Array<string>, env: Record<string, string>): Promise<Client> => {
  const client = new Client({ name: "bench", version: "1" })
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }))
  return client
}

const millisOfEcho = async (client: Client): Promise<number> => {
  const started = performance.now()
  const { isError } = await client.callTool({ name: "echo", arguments: { message: "hello" } })
  const took = performance.now() - started
  expectCount("failed calls", Number(isError === true), 0)
  return took
}

const median = (values: Array<number>): number => percentile(values, 0.5) as number

/** The two paths take turns, so that a busy moment falls on both. */
const addedMillis = async (databaseUrl: string, size: number): Promise<number> => {
  const upstream = resolve("@modelcontextprotocol/server-everything/dist/index.js")
  const [direct, gated] = await Promise.all([
    connect([upstream], {}),
    connect([program, "gateway", "--allow", "echo", "--", process.execPath, upstream], { DATABASE_URL: databaseUrl })
  ])
  try {
    const times = { direct: Array<number>(), gated: Array<number>() }
    // Each round has new processes, so its first half only warms them up.
    for (let call = 0; call < 2 * size; call++) {
      times.direct.push(await millisOfEcho(direct))
      times.gated.push(await millisOfEcho(gated))
    }
    return median(times.gated.slice(size)) - median(times.direct.slice(size))
  } finally {
    await Promise.all([direct.close(), gated.close()])
  }
}

/** What an allowed, recorded call costs over calling the upstream directly. */
export const gatewayCases = (databaseUrl: string, size: number): ReadonlyArray<Case> => [
  { name: "gateway", callers: 1, unit: "ms added at the median", rounds: 3, ours: () => addedMillis(databaseUrl, size) }
]
