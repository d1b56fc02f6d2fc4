// Lets `npm start` and `npm test` work on a fresh clone: installs what is missing and builds what is stale.
import { execSync } from "node:child_process"
import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
// Standard output belongs to the command that the user asked for.
const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] })

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) run("npm ci --include=dev")

const sources = ["apps", "libs", "migrations"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /(?<!\.test)\.(ts|sql)$/.test(file))
if (sources.some((file) => modified(file) > modified("dist/index.d.ts"))) run("npm run --silent build")
