// What a rule's `command` and `path` find in a call. An allow is narrow, and a deny or a hold is wide.
import { Struct } from "effect"
import { Failure } from "./Expression.js"
import { type Folder, type PathMatcher, pathMatcher, routeOf, segmentsOf } from "./PathPattern.js"
import type { Finding, PartFinding, Rule } from "./RuleSet.js"
import { allows, type Match, wideMatcher, wordsIn } from "./shell/CommandPattern.js"
import type { Part } from "./shell/Line.js"
import { folded } from "./shell/Word.js"
import type { Places, Subject } from "./Subject.js"

/** A match for each part of a line, or for each path. */
export type Matcher = (subject: Subject) => ReadonlyArray<Match> | Failure

const surest = (all: ReadonlyArray<Match>): Match =>
  all.includes("yes") ? "yes" : all.includes("perhaps") ? "perhaps" : "no"

const lacks = (name: string): Failure => new Failure(`\`input.${name}\` is missing, or is not an absolute path`)

const eachPart = (subject: Subject, match: (part: Part) => Match): ReturnType<Matcher> => {
  const parts = subject.parts()
  return parts instanceof Failure ? parts : parts.map(match)
}

/** One matcher for all of the patterns, from all of the folders. */
const anyPath = (
  patterns: ReadonlyArray<string>,
  { project, home }: Places,
  folders: ReadonlyArray<Folder>,
  isWide: boolean
): PathMatcher | Failure => {
  const matchers: Array<PathMatcher> = []
  for (const pattern of patterns) {
    const atHome = /^~(\/|$)/.test(pattern)
    const segments = segmentsOf(pattern).slice(atHome ? 1 : 0)
    // A home that the call does not name may be anywhere.
    const anywhere = atHome && isWide && home === undefined
    const base = pattern.startsWith("/") || anywhere ? [] : atHome ? home : project
    if (base === undefined) return lacks(atHome ? "home" : "cwd")
    for (const folder of folders) matchers.push(pathMatcher(base, anywhere ? ["**", ...segments] : segments, folder))
  }
  return (route, asGlob) => matchers.some((matcher) => matcher(route, asGlob))
}

const eachPath = (
  patterns: ReadonlyArray<string>,
  places: Places,
  paths: ReadonlyArray<string>,
  isWide: boolean
): ReturnType<Matcher> => {
  if (paths.some((path) => path.startsWith("~"))) return new Failure("a path of the input starts with ~")
  if (places.cwd === undefined && !paths.every((path) => path.startsWith("/"))) return lacks("cwd")
  const matcher = anyPath(patterns, places, [places.cwd ?? []], isWide)
  return matcher instanceof Failure ? matcher : paths.map((path) => (matcher(routeOf(path)) ? "yes" : "no"))
}

const narrowCommand = (patterns: ReadonlyArray<string>): Matcher => {
  const all = patterns.map(wordsIn)
  return (subject) => eachPart(subject, (part) => (all.some((words) => allows(words, part)) ? "yes" : "no"))
}

/** The files that a line names say little of what it does, so they never allow it. */
const narrowPath =
  (patterns: ReadonlyArray<string>): Matcher =>
  (subject) => {
    const paths = subject.isLine ? [] : subject.paths()
    if (paths instanceof Failure || paths.length === 0) return paths instanceof Failure ? paths : []
    return eachPath(patterns, subject.places(), paths, false)
  }

const wideCommand = (patterns: ReadonlyArray<string>): Matcher => {
  const all = patterns.map(wideMatcher)
  return (subject) =>
    eachPart(subject, ({ reach }) => surest(reach.commands.map((words) => surest(all.map((match) => match(words))))))
}

const widePath = (written: ReadonlyArray<string>): Matcher => {
  const patterns = written.map(folded)
  const inFields: Matcher = (subject) => {
    const [paths, via] = [subject.paths(), subject.via()]
    if (paths instanceof Failure) return paths
    return via instanceof Failure
      ? via
      : eachPath(patterns, subject.foldedPlaces(), [...paths, ...via].map(folded), true)
  }
  return (subject) => {
    const named = subject.hasPaths || !subject.isLine ? inFields(subject) : []
    if (named instanceof Failure || !subject.isLine) return named
    const places = subject.foldedPlaces()
    if (places.cwd === undefined) return lacks("cwd")
    const folders = subject.folders()
    const matcher = anyPath(patterns, places, folders.known, true)
    if (matcher instanceof Failure) return matcher
    const isNamed = named.includes("yes")
    return eachPart(subject, (part) => {
      const { exact, globs, hasUnknown } = subject.filesOf(part)
      if (isNamed || exact.some((route) => matcher(route))) return "yes"
      const isAdrift = folders.hasUnknown && exact.some(({ isAbsolute }) => !isAbsolute)
      return hasUnknown || isAdrift || globs.some((route) => matcher(route, true)) ? "perhaps" : "no"
    })
  }
}

/** Both have to match the same part. */
const both =
  (first: Matcher, second: Matcher): Matcher =>
  (subject) => {
    const [a, b] = [first(subject), second(subject)]
    if (a instanceof Failure) return a
    if (b instanceof Failure) return surest(a) === "no" ? a : b
    return a.map((match, at) => (match === "yes" || b[at] === "no" ? (b[at] as Match) : match))
  }

export const matcherOf = ({ then, command, path }: Rule): Matcher | undefined => {
  if (then === "allow") return command ? narrowCommand(command) : path && narrowPath(path)
  if (command && path) return both(wideCommand(command), widePath(path))
  return command ? wideCommand(command) : path && widePath(path)
}

const needsRule = ({ words, flaw }: Part): boolean => words.length > 0 || flaw !== undefined

/** A deny or a hold. What a line will expand to is not known, so a person decides where a deny only may match. */
const wideFinding = (finding: Finding, found: ReadonlyArray<Match>, line: ReadonlyArray<Part>): Finding => {
  const { rule } = finding
  const match = surest(found)
  const why = match === "yes" ? "rule" : "unsure"
  const parts = line.flatMap(({ start, end }, at): ReadonlyArray<PartFinding> =>
    found[at] === match ? [{ start, end, why, rule: rule.name }] : []
  )
  return {
    ...finding,
    ...(match === "perhaps" && { rule: { ...Struct.omit(rule, "message"), then: "hold" } }),
    ...(parts.length > 0 && { parts })
  }
}

/**
 * Takes the findings of the rules' conditions, each with its rule's matcher. An allow applies only if the allows that
 * apply cover all of the line, or all of the paths, between them. One that only observes helps no other.
 */
export const narrowed = (
  findings: ReadonlyArray<Finding>,
  matchers: ReadonlyArray<Matcher | undefined>,
  subject: Subject
): ReadonlyArray<Finding> => {
  const results = findings.map(({ applies, failure, rule }, at) =>
    applies || (failure !== undefined && rule.then !== "allow") ? matchers[at]?.(subject) : undefined
  )
  const read = subject.isLine && results.some(Array.isArray) ? subject.parts() : []
  const line = read instanceof Failure ? [] : read
  const covered = new Set(line.flatMap((part, at) => (needsRule(part) ? [] : at)))
  for (const [nth, { rule }] of findings.entries()) {
    const found = results[nth]
    if (rule.then === "allow" && !rule.observe && Array.isArray(found))
      found.forEach((match, at) => match === "yes" && covered.add(at))
  }
  const left = line.flatMap(({ start, end, flaw, reach }, at): ReadonlyArray<PartFinding> =>
    covered.has(at) ? [] : [{ start, end, why: flaw ?? (reach.telling > 0 ? "wrapper" : "unlisted") }]
  )

  return findings.map((finding, nth) => {
    const [{ rule }, found] = [finding, results[nth]]
    if (found === undefined) return finding
    if (found instanceof Failure) return { ...finding, applies: false, failure: found.text }
    if (rule.then !== "allow")
      return surest(found) === "no" ? { rule, applies: false } : wideFinding(finding, found, line)
    const applies = found.includes("yes") && found.every((match, at) => match === "yes" || covered.has(at))
    return { rule, applies, ...(!applies && left.length > 0 && { parts: left }) }
  })
}
