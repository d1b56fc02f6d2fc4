// Servers in processes of their own, which start when they are first wanted and end with this one.
import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { freePort } from "@countersign/testing/postgres"
import { TokenService } from "countersign"
import { type Client, createClient } from "countersign/client"
import { Effect } from "effect"
import type { Ours } from "./Ours.js"
import { program } from "./Program.js"

export const organizationId = "default"

const config = fileURLToPath(new URL("remote.config.ts", import.meta.url))

type Started = Readonly<{ url: string; child: ChildProcess }>

/** The server takes its port as its last argument. */
export const onDemand = (args: ReadonlyArray<string>, env: Record<string, string>): (() => Promise<Started>) => {
  const start = async (): Promise<Started> => {
    const port = await freePort()
    const child = spawn(process.execPath, [...args, String(port)], {
      env,
      stdio: ["ignore", "ignore", "ignore", "ipc"]
    })
    child.unref()
    child.channel?.unref()
    process.once("exit", () => child.kill("SIGKILL"))
    const url = `http://127.0.0.1:${port}`
    while (!(await fetch(`${url}/v1/health/live`).catch(() => undefined))) {
      if (child.exitCode !== null) throw new Error(`A server of the benchmark exited with ${child.exitCode}.`)
      await sleep(100)
    }
    return { url, child }
  }
  let started: Promise<Started> | undefined
  return () => (started ??= start())
}

export interface Served {
  /** The server's database, from this process. */
  readonly ledger: Ours
  /** A new agent, with a token of its own. */
  readonly agent: () => Promise<Readonly<{ url: string; token: string; client: Client }>>
  readonly statementRate: (seconds: number) => Promise<number>
}

/** `countersign serve` on the database of `ledger`. */
export const servedFrom = (ledger: Ours): Served => {
  const server = onDemand([program, "serve", "--config", config, "--port"], { DATABASE_URL: ledger.databaseUrl })
  return {
    ledger,
    agent: async () => {
      const principal = { type: "agent", id: crypto.randomUUID() } as const
      const { secret: token } = await ledger.run(
        Effect.flatMap(TokenService, ({ create }) => create({ userId: "operator", organizationId }, { principal }))
      )
      const { url } = await server()
      return { url, token, client: createClient({ url, token }) }
    },
    statementRate: async (seconds) => {
      const { child } = await server()
      child.send(seconds)
      return (await once(child, "message"))[0]
    }
  }
}
