import { execFile } from "node:child_process"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"
import { promisify } from "node:util"

export const program: string = join(
  dirname(createRequire(import.meta.url).resolve("countersign/package.json")),
  "dist/cli.js"
)

const reportPeak = "data:text/javascript,process.on('exit',()=>console.error(process.resourceUsage().maxRSS))"

export interface Ran {
  readonly stdout: string
  readonly seconds: number
  /** The process's peak resident memory. */
  readonly megabytes: number
}

/** Runs a command of the built program, which has to succeed. */
export const countersign = async (databaseUrl: string, ...args: ReadonlyArray<string>): Promise<Ran> => {
  const started = performance.now()
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ["--import", reportPeak, program, ...args], {
    env: { DATABASE_URL: databaseUrl },
    maxBuffer: 2 ** 24
  })
  const seconds = (performance.now() - started) / 1000
  return { stdout, seconds, megabytes: (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6 }
}
