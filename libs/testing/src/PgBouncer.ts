import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, rmSync, writeFileSync } from "node:fs"
import { delimiter, join } from "node:path"
import { onTestFinished, vi } from "vitest"
import { sqlOn } from "./Databases.js"
import { freePort, serverHome } from "./Postgres.js"

export const findPgBouncer = (): string | undefined =>
  [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
    .map((folder) => join(folder, "pgbouncer"))
    .find(existsSync)

/** Puts PgBouncer in transaction mode before a database until the current test ends, and returns the URL through it. */
export const throughPgBouncer = async (
  databaseUrl: string,
  mode: "transaction" | "statement" = "transaction"
): Promise<string> => {
  const program = findPgBouncer()
  if (program === undefined) throw new Error("PgBouncer is not installed.")
  const server = new URL(databaseUrl)
  const pooled = Object.assign(new URL(databaseUrl), { port: String(await freePort()) })
  const home = serverHome()
  // Round robin over few connections makes consecutive transactions of one client land on different sessions.
  writeFileSync(
    join(home.cwd, "pgbouncer.ini"),
    `[databases]
${server.pathname.slice(1)} = host=${server.hostname} port=${server.port} user=${server.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${pooled.port}
unix_socket_dir =
auth_type = any
pool_mode = ${mode}
default_pool_size = 3
server_round_robin = 1
`
  )
  const child = spawn(program, ["pgbouncer.ini"], { ...home, stdio: "ignore" })
  const exited = once(child, "exit")
  onTestFinished(async () => {
    child.kill("SIGKILL")
    await exited
    rmSync(home.cwd, { recursive: true })
  })
  await vi.waitFor(() => sqlOn(pooled.href, "select"), { timeout: 30_000 })
  return pooled.href
}
