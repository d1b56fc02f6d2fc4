import { existsSync, readdirSync, readFileSync } from "node:fs"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"

// Every reader here throws on a missing or empty set, which would otherwise pass with no cases.

const repository = fileURLToPath(new URL("../../../", import.meta.url))

const locate = (path: string): string => {
  const found = join(resolve(repository, process.env.CONFORMANCE_DIR || "../shared/conformance"), path)
  if (!existsSync(found)) throw new Error(`${found} is missing. Set CONFORMANCE_DIR to the conformance data.`)
  return found
}

export const conformanceText = (path: string): string => {
  const text = readFileSync(locate(path), "utf8")
  if (text.trim() === "") throw new Error(`The conformance file ${path} is empty.`)
  return text
}

export const conformanceLines = (path: string): ReadonlyArray<string> =>
  conformanceText(path)
    .split(/\r?\n/)
    .filter((line) => line !== "")

export const conformanceJsonLines = <Case>(path: string): ReadonlyArray<Case> =>
  conformanceLines(path).map((line) => JSON.parse(line) as Case)

/** The names of a folder's files, sorted. */
export const conformanceFiles = (folder: string): ReadonlyArray<string> => {
  const names = readdirSync(locate(folder)).sort()
  if (names.length === 0) throw new Error(`The conformance folder ${folder} is empty.`)
  return names
}
