// What `command` and `path` see of one call. Each thing is worked out once, when a rule first asks for it.
import { isShellLine, type Json } from "@countersign/model"
import { Either, Predicate } from "effect"
import { Failure } from "./Expression.js"
import { type Folder, resolve, type Route, routeOf } from "./PathPattern.js"
import { type Parser, type Part, partsOf } from "./shell/Line.js"
import { folded, type Word } from "./shell/Word.js"

const mostPathLength = 4096
/** Each `cd` may double them. */
const mostFolders = 8

const once = <A>(compute: () => A): (() => A) => {
  let known: readonly [A] | undefined
  return () => (known ??= [compute()])[0]
}

/** Where a call is. Each is undefined where the input lacks it. */
export type Places = Readonly<Record<"cwd" | "project" | "home", Folder | undefined>>

/** What a part may name, for a deny or a hold. */
export interface Files {
  readonly exact: ReadonlyArray<Route>
  readonly globs: ReadonlyArray<Route>
  readonly hasUnknown: boolean
}

export interface Subject {
  readonly isLine: boolean
  readonly hasPaths: boolean
  readonly parts: () => ReadonlyArray<Part> | Failure
  /** Those of `path` and `paths`. */
  readonly paths: () => ReadonlyArray<string> | Failure
  readonly via: () => ReadonlyArray<string> | Failure
  readonly places: () => Places
  /** This and what follows is in one letter case. */
  readonly foldedPlaces: () => Places
  /** The folders that the line may be in, and whether there may be others. */
  readonly folders: () => Readonly<{ known: ReadonlyArray<Folder>; hasUnknown: boolean }>
  readonly filesOf: (part: Part) => Files
}

/** A path may also follow an option, a name or a mark: `--file=a`, `-fa`, `of=a`, `@a` and `HEAD:a`. */
const pathsIn = (text: string, home: string | undefined): ReadonlyArray<string> => {
  const after = (at: number): ReadonlyArray<string> => (at < 0 ? [] : [text.slice(at + 1)])
  const marks = [text.indexOf("="), text.indexOf("@"), text.lastIndexOf(":"), /^-\w/.test(text) ? 1 : -1]
  return [text, ...marks.flatMap(after)].flatMap((path) =>
    path === "" ? [] : home !== undefined && path.startsWith("~/") ? [path, home + path.slice(1)] : path
  )
}

/** In older shells, `.*` gives `..` too. */
const mayGoUp = (text: string): boolean =>
  /(^|\/)\.[*?[][^/]*\//.test(text.replace(/[^/]{64,}/g, (it) => it.slice(0, 64)))

export const subjectOf = (input: Json, parser: Parser): Subject => {
  const field = (name: string): unknown => (Predicate.isRecord(input) ? input[name] : undefined)
  const isPath = (value: unknown): value is string => typeof value === "string" && value !== "" && !value.includes("\0")
  const absolute = (name: string): string | undefined => {
    const value = field(name)
    return isPath(value) && value.startsWith("/") && value.length <= mostPathLength ? value : undefined
  }
  const listed = (name: string, values: unknown): ReadonlyArray<string> | Failure =>
    Array.isArray(values) && values.every(isPath) ? values : new Failure(`\`input.${name}\` is not made of paths`)
  const placesAs = (spell: (path: string) => string): Places => {
    const [cwd, project, home] = ["cwd", field("root") === undefined ? "cwd" : "root", "home"].map((name) => {
      const path = absolute(name)
      return path === undefined ? undefined : routeOf(spell(path)).segments
    })
    return { cwd, project, home }
  }
  const [command, path, home] = [field("command"), field("path"), absolute("home")]

  const parts = once(() => {
    const read = isShellLine(command)
      ? partsOf(parser, command, home)
      : Either.left(command === undefined ? "is missing" : "is neither text nor a list of words")
    return Either.getOrElse(read, (problem) => new Failure(`\`input.command\` ${problem}`))
  })

  const paths = once(() => {
    const [one, many] = [listed("path", path === undefined ? [] : [path]), listed("paths", field("paths") ?? [])]
    if (one instanceof Failure) return one
    if (many instanceof Failure) return many
    return one.length + many.length > 0 ? [...one, ...many] : new Failure("`input.path` is missing")
  })

  const foldedPlaces = once(() => placesAs(folded))

  // Any `cd` may fail or be skipped, so each adds to the folders that there were.
  const folders = once(() => {
    const [line, { cwd = [] }] = [parts(), foldedPlaces()]
    const known = new Map([[cwd.join("/"), cwd]])
    for (const { text, kind } of line instanceof Failure ? [] : line.flatMap(({ reach }) => reach.folders)) {
      if (kind !== "exact" || known.size > mostFolders || text.length > mostPathLength)
        return { known: [...known.values()], hasUnknown: true }
      const route = routeOf(folded(text))
      for (const next of [...known.values()].map((folder) => resolve(folder, route))) known.set(next.join("/"), next)
    }
    return { known: [...known.values()], hasUnknown: false }
  })

  const files = new Map<Part, Files>()
  const filesOf = (part: Part): Files => {
    const routesOf = (words: ReadonlyArray<Word>): ReadonlyArray<Route> =>
      [...new Set(words.map(({ text }) => text))].flatMap((text) =>
        pathsIn(text, home).map((each) => routeOf(folded(each)))
      )
    const all = part.reach.files
    const found = files.get(part) ?? {
      exact: routesOf(all),
      globs: routesOf(all.filter(({ kind }) => kind === "glob")),
      hasUnknown: all.some(({ text, kind }) => kind === "unknown" || (kind === "glob" && mayGoUp(text)))
    }
    files.set(part, found)
    return found
  }

  return {
    isLine: command !== undefined,
    hasPaths: path !== undefined || field("paths") !== undefined,
    parts,
    paths,
    via: once(() => listed("via", field("via") ?? [])),
    places: once(() => placesAs(String)),
    foldedPlaces,
    folders,
    filesOf
  }
}
