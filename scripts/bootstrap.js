// Lets `npm start` and `npm test` work on a fresh clone: installs what is missing and builds what is stale.
import { execSync } from "node:child_process"
import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
// Standard output belongs to the command that the user asked for.
const run = (command, cwd) => execSync(command, { cwd, stdio: ["ignore", 2, 2] })

// Arguments name further folders that have packages of their own.
for (const folder of [".", ...process.argv.slice(2)]) {
  const [installed, wanted] = ["node_modules/.package-lock.json", "package-lock.json"].map((file) => join(folder, file))
  if (modified(installed) < modified(wanted)) run("npm ci --include=dev", folder)
}

const sources = ["apps", "libs", "migrations", "infra"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /(?<!\.test)\.(tsx?|sql|css|html|svg)$/.test(file) && !/^apps.(bench|chaos|cli.agents)/.test(file))
const built = Math.min(
  ...["index.d.ts", "console/index.html", "empty-database.tar.br"].map((file) => modified(`dist/${file}`))
)
if (sources.some((file) => modified(file) > built)) run("npm run --silent build")
