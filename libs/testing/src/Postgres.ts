import { execFileSync } from "node:child_process"
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"

export interface Server {
  /** Of the superuser, on the database `postgres`. */
  readonly url: string
  readonly stop: () => void
  /** Crashes the server, and starts it again once `meanwhile` has resolved. */
  readonly restart: (meanwhile: () => Promise<unknown>) => Promise<void>
}

const debian = "/usr/lib/postgresql"

/** `POSTGRES_BIN`, or else the first folder on the PATH or in Debian's layout that has the server's programs. */
export const findPostgres = (): string | undefined => {
  const versions = existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, "bin")) : []
  const folders = process.env.POSTGRES_BIN
    ? [process.env.POSTGRES_BIN]
    : [...(process.env.PATH ?? "").split(delimiter), ...versions]
  const found = folders.find((folder) => ["initdb", "postgres"].every((program) => existsSync(join(folder, program))))
  // A folder of links may lack the other programs.
  return found && dirname(realpathSync(join(found, "initdb")))
}

export const freePort = (): Promise<number> =>
  new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address() as AddressInfo
      server.close(() => resolve(port))
    })
  })

/** A scratch folder, and the ids to run a server with. Postgres and PgBouncer refuse to run as root. */
export const serverHome = (): { readonly cwd: string; readonly uid?: number; readonly gid?: number } => {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-server-"))
  if (process.getuid?.() !== 0) return { cwd }
  const [uid = 0, gid = 0] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "postgres"])))
  chownSync(cwd, uid, gid)
  return { cwd, uid, gid }
}

/** A throwaway server on loopback. */
export const startPostgres = async (bin: string, { durable = false } = {}): Promise<Server> => {
  const home = serverHome()
  const port = await freePort()
  const run = (program: string, ...args: ReadonlyArray<string>): unknown =>
    execFileSync(join(bin, program), ["-D", "data", ...args], { ...home, stdio: ["ignore", "ignore", "inherit"] })
  run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
  const settings = `-p ${port} -h 127.0.0.1 -k ${home.cwd} -c max_connections=200 -c fsync=${durable ? "on" : "off"}`
  run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    restart: async (meanwhile) => {
      run("pg_ctl", "-m", "immediate", "stop")
      await meanwhile().finally(() => run("pg_ctl", "-w", "-l", "log", "-o", settings, "start"))
    },
    stop: () => {
      run("pg_ctl", "-m", "immediate", "stop")
      rmSync(home.cwd, { recursive: true })
    }
  }
}
