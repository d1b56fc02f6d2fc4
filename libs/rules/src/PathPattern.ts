// A rule's `path`: what it may say, and which paths it matches. It never looks at a file system.
import { matches } from "./Pattern.js"
import { endsOf } from "./shell/Word.js"

/** The places in a pattern that a path has reached are the bits of one number. */
const mostSegments = 30

export const segmentsOf = (path: string): ReadonlyArray<string> =>
  path.split("/").filter((segment) => segment !== "" && segment !== ".")

export const problemOfPath = (pattern: string): string | undefined => {
  const segments = segmentsOf(pattern)
  if (segments.includes("..")) return "has .. in it. For what is outside the project, start with / or ~/."
  if (/^(~[^/]|\$)/.test(pattern)) return "must be relative to the project, or start with / or ~/."
  if (/^!|[?\\\p{C}]|\{.*,.*\}/u.test(pattern))
    return "has syntax that path lacks. Only * and ** are special, and / divides folders. List each pattern."
  if (segments.some((segment) => segment !== "**" && segment.includes("**")))
    return "has ** within a name. It stands alone for any folders, as in src/**/*.ts."
  if (/.\/$/.test(pattern)) return "ends with /. For a folder and all that is in it, end with /**."
  return segments.length > mostSegments - 1 ? `has more than the limit of ${mostSegments - 1} names.` : undefined
}

/** A path with its `..` resolved as far as it can be by itself. */
export interface Route {
  readonly isAbsolute: boolean
  /** How many folders it first goes up. */
  readonly ups: number
  readonly segments: ReadonlyArray<string>
}

export const routeOf = (path: string): Route => {
  const segments: Array<string> = []
  let ups = 0
  for (const segment of segmentsOf(path)) {
    if (segment !== "..") segments.push(segment)
    else if (segments.pop() === undefined) ups++
  }
  return { isAbsolute: path.startsWith("/"), ups, segments }
}

/** The names from the root down. */
export type Folder = ReadonlyArray<string>

export const resolve = (folder: Folder, { isAbsolute, ups, segments }: Route): Folder =>
  isAbsolute ? segments : [...folder.slice(0, Math.max(0, folder.length - ups)), ...segments]

/** Whether a name from the shell's glob can be one that a pattern's segment matches. It errs towards yes. */
const mayMeet = (segment: string, glob: string): boolean => {
  const ends = endsOf(glob)
  if (ends === undefined) return matches(segment, glob)
  const [start, end] = ends
  if (/^[*?]/.test(glob) && segment.startsWith(".")) return false
  const [first = "", ...others] = segment.split("*")
  const last = others.at(-1)
  if (last === undefined) return first.startsWith(start) && first.endsWith(end)
  return (first.startsWith(start) || start.startsWith(first)) && (last.endsWith(end) || end.endsWith(last))
}

/** With `asGlob`, wildcards in the route are the shell's, and the answer is whether it may match. */
export type PathMatcher = (route: Route, asGlob?: boolean) => boolean

/**
 * Matches routes that start in `folder` against the segments of a pattern, which start in `base`. Nothing in `base`
 * is special. The time for a route is linear in it, however deep the folder is.
 */
export const pathMatcher = (base: Folder, pattern: ReadonlyArray<string>, folder: Folder): PathMatcher => {
  /** Below the base, a set of places in the pattern. Above it, minus one more than the count of its names so far. */
  type State = number
  const skipping = (places: number, may: (segment: string) => boolean): State =>
    pattern.reduce((all, segment, at) => (all & (1 << at) && may(segment) ? all | (2 << at) : all), places)
  const deep = pattern.reduce((all, segment, at) => (segment === "**" ? all | (1 << at) : all), 0)
  const closed = (places: number): State => {
    const more = places | ((places & deep) << 1)
    return more === places ? places : closed(more)
  }
  const atBase = (count: number): State => (count === base.length ? closed(1) : -count - 1)

  const step = (state: State, name: string, asGlob: boolean): State => {
    if (state === 0) return 0
    const isDeep = asGlob && name === "**"
    if (state < 0) {
      const expected = base[-state - 1] as string
      // From here, it may lead anywhere in the pattern.
      if (isDeep) return 2 ** (pattern.length + 1) - 1
      return name === expected || (asGlob && mayMeet(expected, name)) ? atBase(-state) : 0
    }
    if (isDeep) return skipping(state, (segment) => !segment.startsWith("."))
    let next = state & deep
    for (let at = 0; at < pattern.length; at++)
      if (state & ~deep & (1 << at) && (asGlob ? mayMeet : matches)(pattern[at] as string, name)) next |= 2 << at
    return closed(next)
  }

  const onTheWay = [atBase(0)]
  for (const name of folder) onTheWay.push(step(onTheWay.at(-1) as State, name, false))
  return ({ isAbsolute, ups, segments }, asGlob = false) => {
    const from = onTheWay[isAbsolute ? 0 : Math.max(0, folder.length - ups)] as State
    const state = segments.reduce((before, name) => step(before, name, asGlob), from)
    return state > 0 && (state & (1 << pattern.length)) !== 0
  }
}
