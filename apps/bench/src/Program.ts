import { spawn } from "node:child_process"
import { once } from "node:events"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import type { Readable } from "node:stream"
import { text } from "node:stream/consumers"

export const program: string = join(
  dirname(createRequire(import.meta.url).resolve("countersign/package.json")),
  "dist/cli.cjs"
)

const reportPeak = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))"

export interface Ran {
  readonly stdout: string
  readonly seconds: number
  /** The process's peak resident memory. */
  readonly megabytes: number
}

/** Runs a command of the built program, which has to succeed. `read` can sum up an output too long to keep. */
export const countersign = async (
  databaseUrl: string,
  args: ReadonlyArray<string>,
  read: (stdout: Readable) => Promise<string> = text
): Promise<Ran> => {
  const started = performance.now()
  const child = spawn(process.execPath, ["--import", reportPeak, program, ...args], {
    env: { DATABASE_URL: databaseUrl }
  })
  const [stdout, stderr, [status]] = await Promise.all([read(child.stdout), text(child.stderr), once(child, "close")])
  if (status !== 0) throw new Error(`countersign ${args.join(" ")} exited with ${status}: ${stderr}`)
  const seconds = (performance.now() - started) / 1000
  return { stdout, seconds, megabytes: (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6 }
}
