// The narrow `command` that would allow a part of a line, for a suggestion.
import type { ShellLine } from "@countersign/model"
import { Array as Arr, Effect, Either } from "effect"
import { allows, problemOfCommand } from "./CommandPattern.js"
import { loadParser, type Part, partsOf } from "./Line.js"
import { literal } from "./Word.js"
import { isOpenEnded } from "./Wrappers.js"

export interface Proposal {
  /** Where the part is in its line. */
  readonly start: number
  /** Every pattern that the part starts with. */
  readonly starts: ReadonlyArray<string>
  /** Undefined where no pattern allows it, or the one that does leaves open what is run. */
  readonly command: string | undefined
  /** All of its words. */
  readonly spelling: string
}

const mostWords = 8

const isSubcommand = (text: string): boolean => /^[a-z][\w:-]*$/.test(text)

/** Arguments after a subcommand are left free, as in `git commit`. Any other command is spelt out to its end. */
const proposalOf = (part: Part): Proposal => {
  const words = Arr.takeWhile(
    part.words.slice(0, mostWords),
    ({ text, isLiteral }) => isLiteral && /^[\w%+,./:=@-]{1,60}$/.test(text)
  ).map(({ text }) => text)
  const named = 1 + Arr.takeWhile(words.slice(1, 3), isSubcommand).length
  const isNarrow = (pattern: ReadonlyArray<string>): boolean =>
    allows(pattern, part) &&
    problemOfCommand(pattern.join(" "), true) === undefined &&
    !pattern.some((text) => text.startsWith("/dev/")) &&
    !isOpenEnded(pattern.map(literal))
  const candidates = [
    ...(named > 1 ? [words.slice(0, named)] : []),
    ...(words.length === part.words.length ? [words] : [])
  ]
  return {
    start: part.start,
    starts: words.map((_, at) => words.slice(0, at + 1).join(" ")),
    command: candidates.find(isNarrow)?.join(" "),
    spelling: JSON.stringify(part.words.map(({ text }) => text))
  }
}

/** It gives undefined for a line that cannot be read. */
export const proposer: Effect.Effect<(line: ShellLine) => ReadonlyArray<Proposal> | undefined> = Effect.map(
  loadParser,
  (parser) => (line) => Either.getOrUndefined(partsOf(parser, line, undefined))?.map(proposalOf)
)
