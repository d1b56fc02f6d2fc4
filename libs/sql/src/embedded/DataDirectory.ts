import { chmod, lstat, mkdir, mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { basename, dirname, join } from "node:path"
import { Effect } from "effect"
import { describe, type EmbeddedError, unreachable } from "./EmbeddedError.js"

export type DataDirectory = Readonly<{ path: string; lock: string; socket: string }>

export const postgresFolder = (dataDir: string): string => join(dataDir, "postgres")

export const prepareDirectory = (dataDir: string): Effect.Effect<DataDirectory, EmbeddedError> =>
  Effect.tryPromise({
    try: async () => {
      if (process.getuid === undefined) throw new Error("it runs only on Linux and macOS")
      const made = await mkdir(dataDir, { recursive: true, mode: 0o700 })
      // It holds the master key, and is often inside a repository. A folder that was there may be the repository.
      if (made !== undefined) await writeFile(join(dataDir, ".gitignore"), "*\n")
      const path = await realpath(dataDir)
      // Whoever reaches the socket is a superuser, and the data directory may have been made by hand with any mode.
      const run = join(path, "run")
      await mkdir(run, { recursive: true, mode: 0o700 })
      const found = await lstat(run)
      if (!found.isDirectory() || found.uid !== process.geteuid?.()) {
        throw new Error(`${run} is not a directory that this user owns`)
      }
      if ((found.mode & 0o077) !== 0) await chmod(run, 0o700)
      return { path, lock: join(path, "lock"), socket: join(run, "socket") }
    },
    catch: (cause) =>
      unreachable(
        `Cannot keep the embedded database in ${dataDir}: ${describe(cause)}. ` +
          "Choose a directory of your own that you can write to, or use a Postgres server.",
        cause
      )
  })

// macOS allows 103 bytes and Linux 107. Node cuts a longer path short without a word.
const maxAddressBytes = 103
const fits = (path: string): boolean => Buffer.byteLength(path) <= maxAddressBytes

/**
 * Calls `use` with a path to `socket` that is short enough to bind or connect to. The socket itself always lies in the
 * data directory, so processes need not agree on a temporary directory, and cleaning one cannot cut them off.
 */
export const withAddress = async <A>(socket: string, use: (address: string) => Promise<A>): Promise<A> => {
  if (fits(socket)) return use(socket)
  const base = fits(join(tmpdir(), "countersign-XXXXXX", "run", basename(socket))) ? tmpdir() : "/tmp"
  const alias = await mkdtemp(join(base, "countersign-"))
  try {
    await symlink(dirname(socket), join(alias, "run"))
    return await use(join(alias, "run", basename(socket)))
  } finally {
    await rm(alias, { recursive: true, force: true })
  }
}
