// Where a path leads. Only the hook can tell, since the server does not see this file system.
import { lstatSync, readlinkSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, isAbsolute, join, resolve } from "node:path"

/** As many as Linux follows. */
const mostLinks = 40

/** As the kernel reads an absolute path, but it need not exist: a link to a missing file is where a write would go. */
export const realPath = (path: string): string => {
  const steps = path.split("/").reverse()
  let [reached, links] = ["/", 0]
  for (let step = steps.pop(); step !== undefined; step = steps.pop()) {
    const next = step === ".." ? dirname(reached) : join(reached, step)
    if (lstatSync(next, { throwIfNoEntry: false })?.isSymbolicLink()) {
      if (++links > mostLinks) throw new Error("The path leads through a loop of symbolic links.")
      const target = readlinkSync(next)
      steps.push(...target.split("/").reverse())
      if (isAbsolute(target)) reached = "/"
    } else reached = next
  }
  return reached
}

export interface Resolved {
  readonly real: ReadonlyArray<string>
  /** As they were asked for, where a link makes that differ, and whatever else was named. */
  readonly via: ReadonlyArray<string>
}

/**
 * Every file that some paths can mean. Some clients trim a path and take out `..` before they open it, and others
 * leave that to the kernel, which follows a link first. Where the two differ, the rules get both.
 */
export const resolvePaths = (
  paths: ReadonlyArray<string>,
  cwd: string,
  named: ReadonlyArray<string> = []
): Resolved => {
  const absolute = (path: string): string =>
    /^~(\/|$)/.test(path) ? homedir() + path.slice(1) : isAbsolute(path) ? path : `${cwd}/${path}`
  const asked = paths.map((path) => resolve(absolute(path.trim())))
  const real = new Set([...asked, ...paths.map(absolute)].map(realPath))
  const all = new Set([...asked, ...named.map((path) => resolve(absolute(path)))])
  return { real: [...real], via: [...all].filter((path) => !real.has(path)) }
}
