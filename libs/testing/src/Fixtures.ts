import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, symlinkSync } from "node:fs"
import { basename, join } from "node:path"
import { text } from "node:stream/consumers"
import { fileURLToPath } from "node:url"
import { buildSync } from "esbuild"
import { repositoryRoot } from "./Cli.js"
import { scratchFolder } from "./Databases.js"

const bundles = new Map<string, string>()
const manifest = JSON.parse(readFileSync(join(repositoryRoot, "package.json"), "utf8")) as { dependencies: object }
const external = Object.keys(manifest.dependencies).filter((name) => !name.startsWith("@effect/"))

/** The path of a `*.fixture.ts` script as one file that Node can run. It starts several times faster than its sources. */
export const bundled = (script: URL): string => {
  const known = bundles.get(script.href)
  if (known !== undefined) return known
  const folder = scratchFolder()
  for (const name of ["node_modules", "package.json"]) symlinkSync(join(repositoryRoot, name), join(folder, name))
  const outfile = join(folder, `${basename(script.pathname, ".ts")}.mjs`)
  const tsconfig = join(repositoryRoot, "tsconfig.base.json")
  buildSync({
    entryPoints: [fileURLToPath(script)],
    outfile,
    tsconfig,
    external,
    bundle: true,
    // A CommonJS package in the bundle still requires the external ones.
    banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url)' },
    format: "esm",
    platform: "node"
  })
  bundles.set(script.href, outfile)
  return outfile
}

/** Runs a `*.fixture.ts` script in a process of its own, with `argument` as JSON in its `argv[2]`. */
export const runFixture = async (script: URL, argument: unknown): Promise<{ stdout: string; signal: unknown }> => {
  const child = spawn(process.execPath, [bundled(script), JSON.stringify(argument)], {
    stdio: ["ignore", "pipe", "inherit"]
  })
  const [stdout, [, signal]] = await Promise.all([text(child.stdout), once(child, "close")])
  return { stdout, signal }
}
