// The build runs this module and keeps its values, so that an application's bundle needs no file beside it.
import { readdirSync, readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"

const root = dirname(createRequire(import.meta.url).resolve("countersign/package.json"))

// git may check files out with CRLF, which must not count as another migration.
const read = (path: string): string => readFileSync(join(root, path), "utf8").replaceAll("\r\n", "\n")

export const migrationFiles: ReadonlyArray<Readonly<{ name: string; text: string }>> = readdirSync(
  join(root, "migrations")
)
  .filter((name) => name.endsWith(".sql"))
  .sort()
  .map((name) => ({ name, text: read(`migrations/${name}`) }))

export const grantsFile: string = read("infra/grants.sql")
