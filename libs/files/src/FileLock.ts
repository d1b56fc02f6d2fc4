import { closeSync, constants, openSync } from "node:fs"
import { constants as os } from "node:os"
import { Effect, Schema, type Scope } from "effect"
import type Ffi from "ffi-rs"
import { importUnbundled, NotInstalled } from "./Unbundled.js"

export class FileError extends Schema.TaggedError<FileError>()("FileError", {
  path: Schema.String,
  message: Schema.String,
  cause: Schema.optional(Schema.Defect)
}) {}

// The same on Linux and macOS.
const LOCK_EX = 2
const LOCK_NB = 4

type Flock = (fd: number) => Readonly<{ value: number; errnoCode: number; errnoMessage: string }>

// Node has no flock. Lock directories outlive their holder, and on Linux neither they nor fcntl locks exclude a
// program that calls flock.
const bindFlock = async (): Promise<Flock> => {
  if (process.platform === "win32") throw new Error("Windows has no flock")
  const { DataType, load, open } = (await importUnbundled<{ default: typeof Ffi }>("ffi-rs")).default
  const library = "countersign-libc"
  // The empty path means the running program, so the C library need not be found by name.
  open({ library, path: "" })
  return (fd) =>
    load({
      library,
      funcName: "flock",
      retType: DataType.I32,
      paramsType: [DataType.I32, DataType.I32],
      paramsValue: [fd, LOCK_EX | LOCK_NB],
      errno: true as const
    })
}

let bound: Promise<Flock> | undefined

const lockedDescriptor = (flock: Flock, path: string): number | undefined => {
  // Node opens every file close-on-exec, which keeps the lock from child processes.
  const fd = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600)
  let held = false
  try {
    const { value, errnoCode, errnoMessage } = flock(fd)
    held = value === 0
    if (!held && errnoCode !== os.errno.EWOULDBLOCK) throw new Error(errnoMessage)
    return held ? fd : undefined
  } finally {
    if (!held) closeSync(fd)
  }
}

/**
 * Takes an exclusive `flock(2)` on `path` without waiting, and says whether it got it. The lock lasts until the scope
 * closes or the process dies, and excludes other callers in this process too.
 *
 * A missing file is created with mode 0600. Never delete it: two processes could then lock two files of one name.
 */
export const tryLock = (path: string): Effect.Effect<boolean, FileError, Scope.Scope> =>
  Effect.gen(function* () {
    const failure = (remedy: string) => (cause: unknown) => {
      const detail = cause instanceof Error ? cause.message : String(cause)
      const why = cause instanceof NotInstalled ? detail : `${detail}. ${remedy}`
      return new FileError({ path, cause, message: `Cannot lock ${path}: ${why}` })
    }
    const flock = yield* Effect.tryPromise({
      try: () => (bound ??= bindFlock()),
      catch: failure("File locks need Linux or macOS, and an install that includes optional dependencies.")
    })
    const fd = yield* Effect.acquireRelease(
      Effect.try({
        try: () => lockedDescriptor(flock, path),
        catch: failure("Check that its directory exists, is writable and is on a local file system.")
      }),
      (fd) => Effect.sync(() => fd !== undefined && closeSync(fd))
    )
    return fd !== undefined
  })
