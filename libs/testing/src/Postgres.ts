import { execFile, execFileSync, spawnSync } from "node:child_process"
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"
import { promisify } from "node:util"
import { ownClock, ownDisk } from "./OwnMachine.js"

export interface Server {
  /** Of the superuser, on the database `postgres`. */
  readonly url: string
  /** The path of its log, which goes when it is stopped. */
  readonly log: string
  readonly stop: () => void
  /** An immediate stop, as in a crash. It may be down already. */
  readonly crash: () => Promise<void>
  /** Crashes the server, and starts it again once `meanwhile` has resolved. */
  readonly restart: (meanwhile: () => Promise<unknown>) => Promise<void>
  /** A copy that streams from this server, asynchronously unless this server is told to wait for it. */
  readonly standby: (options?: ServerOptions) => Promise<Server>
  /** Makes a standby the primary of a new timeline. */
  readonly promote: () => void
  /** Puts this server's clock so many seconds from the true time. It has to have been started with `clockSeconds`. */
  readonly setClock: (seconds: number) => void
  /** Leaves no byte free on its disk, until the answer is called. It has to have been started with `diskMegabytes`. */
  readonly fillDisk: () => () => void
}

export interface ServerOptions {
  readonly durable?: boolean
  /** The folder in which it makes its own. */
  readonly parent?: string | undefined
  /** Gives it a clock of its own, which starts this far from the true time. */
  readonly clockSeconds?: number
  /** Gives it a disk of its own, in memory. See `canMakeDisk`. */
  readonly diskMegabytes?: number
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
export const serverHome = (
  parent = tmpdir()
): { readonly cwd: string; readonly uid?: number; readonly gid?: number } => {
  const cwd = mkdtempSync(join(parent, "countersign-server-"))
  if (process.getuid?.() !== 0) return { cwd }
  const [uid = 0, gid = 0] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "postgres"])))
  chownSync(cwd, uid, gid)
  return { cwd, uid, gid }
}

/** `fill` makes the folder `data`, with the programs that it runs. */
const start = async (
  bin: string,
  { durable = false, clockSeconds, diskMegabytes, parent }: ServerOptions,
  fill: (run: (program: string, ...args: ReadonlyArray<string>) => Promise<unknown>) => Promise<unknown>
): Promise<Server> => {
  const home = serverHome(parent)
  const [port, log] = [await freePort(), join(home.cwd, "log")]
  const clock = clockSeconds === undefined ? undefined : ownClock(home.cwd, clockSeconds)
  const disk = diskMegabytes === undefined ? undefined : await ownDisk(home, diskMegabytes)
  const line = (program: string, ...args: ReadonlyArray<string>) => {
    // Only the server's own program gets the clock.
    const timed = clock && program === "pg_ctl" ? clock.prefix : []
    const [command = "", ...words] = [...(disk?.prefix ?? []), ...timed, join(bin, program), "-D", "data", ...args]
    return [command, words, disk ? {} : home] as const
  }
  const run = (program: string, ...args: ReadonlyArray<string>) => promisify(execFile)(...line(program, ...args))
  const settings = `-p ${port} -h 127.0.0.1 -k ${home.cwd} -c max_connections=200 -c fsync=${durable ? "on" : "off"}`
  const up = () => run("pg_ctl", "-w", "-l", log, "-o", settings, "start")
  const halt = ["pg_ctl", "-m", "immediate", "stop"] as const
  const crash = async (): Promise<void> => {
    await run(...halt).catch((error: unknown) => {
      if (spawnSync(...line("pg_ctl", "status")).status === 0) throw error
    })
  }
  const needs = (option: string): never => {
    throw new Error(`This server was started without ${option}.`)
  }
  await fill(run)
  await up()
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`
  let stopped = false
  return {
    url,
    log,
    crash,
    restart: async (meanwhile) => {
      await crash()
      await meanwhile().finally(up)
    },
    standby: (options = {}) =>
      start(bin, options, (run) => run("pg_basebackup", "-d", url, "-R", "--checkpoint=fast", "--no-sync")),
    promote: () => void execFileSync(...line("pg_ctl", "-w", "promote")),
    setClock: (seconds) => (clock ?? needs("clockSeconds")).set(seconds),
    fillDisk: () => (disk ?? needs("diskMegabytes")).fill(),
    stop: () => {
      if (stopped) return
      stopped = true
      spawnSync(...line(...halt))
      disk?.release()
      rmSync(home.cwd, { recursive: true })
    }
  }
}

/** A throwaway server on loopback. */
export const startPostgres = (bin: string, options: ServerOptions = {}): Promise<Server> =>
  start(bin, options, (run) =>
    run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale")
  )

export { canMakeDisk } from "./OwnMachine.js"
