import { spawn } from "node:child_process"
import { once } from "node:events"
import { text } from "node:stream/consumers"
import { fileURLToPath } from "node:url"

/** Runs a `*.fixture.ts` script in a process of its own, with `argument` as JSON in its `argv[2]`. */
export const runFixture = async (script: URL, argument: unknown): Promise<{ stdout: string; signal: unknown }> => {
  const child = spawn(process.execPath, ["--import", "tsx", fileURLToPath(script), JSON.stringify(argument)], {
    stdio: ["ignore", "pipe", "inherit"],
    env: { ...process.env, TSX_TSCONFIG_PATH: "tsconfig.base.json" }
  })
  const [stdout, [, signal]] = await Promise.all([text(child.stdout), once(child, "close")])
  return { stdout, signal }
}
