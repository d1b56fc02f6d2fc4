// A rule's `command`: what it may say, what it allows, and what it denies or holds.
import { isNeverPlain } from "./Builtins.js"
import type { Part } from "./Line.js"
import { endsOf, firstOperands, isOption, programOf, type Word } from "./Word.js"

/** `perhaps` where it depends on what a variable, a glob or the input of a program turns out to be. */
export type Match = "yes" | "perhaps" | "no"

export const wordsIn = (pattern: string): ReadonlyArray<string> => pattern.trim().split(/ +/)

export const problemOfCommand = (pattern: string, isAllow: boolean): string | undefined => {
  const words = wordsIn(pattern)
  const [program = ""] = words
  if (/[*?]/.test(pattern))
    return "has a wildcard. Write only the first words, such as git diff, since any others may follow them."
  if (/[;&|<>()$`'"\\\p{C}]/u.test(pattern) || words.some((word) => /^[~#]/.test(word)))
    return "has shell syntax. Write the plain words of one command, such as git diff, and use path for files."
  if (programOf(program) === "" || /^[-%]|=/.test(program)) return "must start with a program's name, as git diff does."
  if (isAllow && program.includes("/"))
    return "names its program by a path, which command never allows. Compare input.command in when instead."
  if (isAllow && isNeverPlain(program))
    return `starts with ${program}, which can change the shell or run its arguments, so command never allows it.`
  return undefined
}

/** Whether a part starts with these very words, and they say all that it runs. */
export const allows = (pattern: ReadonlyArray<string>, { words, flaw, reach }: Part): boolean =>
  flaw === undefined &&
  pattern.length >= reach.telling &&
  pattern.every((text, at) => words[at]?.isLiteral === true && words[at].text === text)

/** `--name=value` is `--name value`. */
const apart = (text: string): ReadonlyArray<string> => {
  const at = isOption(text) ? text.indexOf("=") : -1
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)]
}

interface Wanted {
  readonly isIn: (text: string) => boolean
  /** Whether a glob with this start and end can give it. */
  readonly fits: (start: string, end: string) => boolean
}

const operand = (wanted: string): Wanted => ({
  isIn: (text) => text === wanted || apart(text)[1] === wanted,
  fits: (start, end) => wanted.startsWith(start) && wanted.endsWith(end)
})

/** A file may be named `--output=a.txt`, so only a glob's start can rule an option out. */
const mayBeOption = (start: string): boolean => start === "" || start.startsWith("-")

const letter = (wanted: string): Wanted => ({
  isIn: (text) => /^-\w+/.exec(text)?.[0].includes(wanted) ?? false,
  fits: mayBeOption
})

/** Many programs take the start of a long option for all of it, and some take one dash for two. */
const named = (wanted: string): Wanted => ({
  isIn: (text) => {
    const [name = ""] = apart(text)
    return name === wanted || name === `-${wanted}` || (/^--./.test(name) && wanted.startsWith(name))
  },
  fits: mayBeOption
})

const mayGive = ({ isIn, fits }: Wanted, { text, kind }: Word): boolean => {
  const ends = kind === "glob" ? endsOf(text) : undefined
  return kind === "unknown" || isIn(text) || (ends !== undefined && fits(...ends))
}

/** The subcommand has to be the first operand, so that `git push` is not in `git stash push`. The rest may be anywhere. */
export const wideMatcher = (pattern: string): ((command: ReadonlyArray<Word>) => Match) => {
  const [name = "", ...rest] = wordsIn(pattern)
  const program = programOf(name)
  const first = /^[a-z][\w:-]*$/i.test(rest[0] ?? "") ? rest.shift() : undefined
  const subcommand = first === undefined ? undefined : operand(first)
  const others = rest.flatMap(apart).flatMap((text) => {
    if (!/^-./.test(text)) return operand(text)
    return /^-\w{1,3}$/.test(text) && program !== "find" ? [...text.slice(1)].map(letter) : named(text)
  })

  return (words) => {
    const head = words[0] as Word
    const actual = programOf(head.text)
    const isJoined = first !== undefined && actual === `${program}-${first}`
    if (actual !== program && !isJoined) return head.kind === "exact" ? "no" : "perhaps"
    const args = words.slice(1)
    const operands = firstOperands(args, 0).map((at) => args[at] as Word)
    const has = (gives: (wanted: Wanted, word: Word) => boolean): boolean =>
      (subcommand === undefined || isJoined || operands.some((word) => gives(subcommand, word))) &&
      others.every((wanted) => args.some((word) => gives(wanted, word)))
    return has(({ isIn }, { text }) => isIn(text)) ? "yes" : has(mayGive) ? "perhaps" : "no"
  }
}
