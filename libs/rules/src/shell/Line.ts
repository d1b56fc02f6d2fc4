// A shell line, or a list of words, as rules see it.
import { type Flaw, formatBytes, limits, type ShellLine } from "@countersign/model"
import { Effect, Either } from "effect"
import { flawOfWords, piecesOf } from "./Plain.js"
import { type Parser, type Reach, readerOf, Unreadable } from "./Reach.js"
import { literal, type Word } from "./Word.js"

export type { Parser }

export const loadParser: Effect.Effect<Parser> = Effect.promise(() => import("unbash"))

/** One command of a line, or syntax that is not taken apart. */
export interface Part {
  /** Offsets in a line, or places in a list of words. */
  readonly start: number
  readonly end: number
  /** There are none, and no flaw, in the redirection of a group. */
  readonly words: ReadonlyArray<Word>
  /** Why no `command` allows it. */
  readonly flaw: Flaw | undefined
  readonly reach: Readonly<Reach>
}

const textOf = (command: ShellLine): string => (typeof command === "string" ? command : command.join(" "))

/** What is wrong with a command that is past the limit. */
export const excessOf = (command: ShellLine): string | undefined =>
  Buffer.byteLength(textOf(command)) > limits.shellLineBytes
    ? `is longer than the limit of ${formatBytes(limits.shellLineBytes)} for a shell line`
    : undefined

/** The left says why it cannot be read, without quoting it. */
export const partsOf = (
  parser: Parser,
  command: ShellLine,
  home: string | undefined
): Either.Either<ReadonlyArray<Part>, string> => {
  const excess = excessOf(command)
  if (excess !== undefined) return Either.left(excess)
  const { parse, reachOf } = readerOf(parser, textOf(command).length, home)
  return Either.try({
    try: () => {
      if (typeof command !== "string") {
        const words = command.map(literal)
        return [{ start: 0, end: words.length, words, flaw: flawOfWords(words), reach: reachOf(words) }]
      }
      return piecesOf(command, parse(command), home).map(({ node, words, flaw }) => ({
        start: node.pos,
        end: node.end,
        words,
        flaw,
        reach: reachOf(node)
      }))
    },
    // The parser runs out of stack on some nesting before it can be counted.
    catch: (error) =>
      error instanceof Unreadable ? error.message : error instanceof RangeError ? "nests too deep" : "cannot be parsed"
  })
}
