// The wide reading of a line: every command that a part of it may start, and every file that it may name.
import { limits } from "@countersign/model"
import type * as Bash from "unbash"
import { anything, firstOperands, literal, programOf, type Word, wordsOf } from "./Word.js"
import { unwrap } from "./Wrappers.js"

export type Parser = Pick<typeof Bash, "parse" | "forEachChild">

export interface Reach {
  readonly commands: Array<ReadonlyArray<Word>>
  /** Arguments, the targets of redirections and the values of variables. */
  readonly files: Array<Word>
  /** Where it may change its folder to. */
  readonly folders: Array<Word>
  /** How many of its words it takes to say what the part runs, where it is a wrapper. */
  telling: number
}

/** Why a line has no reading. It never quotes the line. */
export class Unreadable extends Error {}

const tooDeep = (): Unreadable => new Unreadable(`nests deeper than the limit of ${limits.nesting} levels`)

/** The parser reads the text of these again when it is asked for what is in them. */
const lazy = new Set<Bash.SyntaxNode["type"]>([
  "CommandExpansion",
  "ProcessSubstitution",
  "ArithmeticCommandExpansion",
  "ArithmeticExpansion",
  "ParameterExpansion",
  "BraceExpansion",
  "ExtendedGlob"
])

const mostHereDocs = 1000

/** Each is held against every pattern, from every folder that the line may be in. */
const mostWords = 10_000

export interface Reader {
  readonly parse: (text: string) => Bash.ParsedScript
  readonly reachOf: (part: Bash.SyntaxNode | ReadonlyArray<Word>) => Reach
}

/** For one line of this length. Its methods throw Unreadable, so that all of the work on a line is linear in it. */
export const readerOf = (parser: Parser, length: number, home: string | undefined): Reader => {
  let left = 100_000 + 4 * length
  const spend = (steps: number): void => {
    if ((left -= steps) < 0) throw new Unreadable("nests too much for its length")
  }

  let wordsLeft = mostWords
  const counted = (words: ReadonlyArray<Word>): ReadonlyArray<Word> => {
    if ((wordsLeft -= words.length) >= 0) return words
    throw new Unreadable(`has more than the limit of ${mostWords.toLocaleString("en")} words`)
  }

  const whole = (script: Bash.ParsedScript | undefined): Bash.ParsedScript => {
    if (script === undefined || script.errors?.length) throw new Unreadable("cannot be parsed")
    return script
  }

  const parseAnyhow = (text: string): Bash.ParsedScript => {
    // The parser's time grows with the square of the here-documents that wait for one line's end.
    if (text.split("\n").some((line) => line.split("<<", mostHereDocs + 2).length > mostHereDocs + 1))
      throw new Unreadable(`has more than the limit of ${mostHereDocs} here-documents in a row`)
    return parser.parse(text)
  }

  const reachOf: Reader["reachOf"] = (part) => {
    const reach: Reach = { commands: [], files: [], folders: [], telling: 0 }
    const expand = (word: Bash.Word): ReadonlyArray<Word> => {
      const words = wordsOf(word, home)
      if (words.length > 1) spend(words.length * word.text.length)
      return counted(words)
    }

    const read = ({ text, kind }: Word, depth: number): void => {
      spend(text.length)
      // It may be for another shell, or for none, so an error in it is no error in the line.
      const script = parseAnyhow(text)
      if (kind !== "exact" || script.errors?.length) {
        reach.commands.push([anything])
        reach.files.push(anything)
      }
      visit(script, depth + 1)
    }

    /** Gives how many of the words say what is run. */
    const start = (words: ReadonlyArray<Word>, input: ReadonlyArray<Word>, depth: number): number => {
      const [program] = words
      if (program === undefined) return 0
      if (depth > limits.nesting) throw tooDeep()
      reach.commands.push(words)
      for (const word of program.text.includes("/") ? words : words.slice(1)) reach.files.push(word)
      if (["cd", "pushd", "chdir"].includes(programOf(program.text))) {
        const goes = words[firstOperands(words, 1, /^/)[0] ?? -1]
        reach.folders.push(goes ?? (words.length === 1 && home !== undefined ? literal(home) : anything))
      }
      const { commands, lines, readsInput, telling } = unwrap(words, spend)
      if (readsInput && input.length === 0) reach.commands.push([anything])
      for (const line of readsInput ? input : lines) read(line, depth)
      return commands.reduce((most, inner) => {
        const within = start(inner, input, depth + 1)
        return telling > 0 && within > 0 ? Math.max(most, words.length - inner.length + within) : most
      }, telling)
    }

    const inputOf = (node: Bash.Redirection): ReadonlyArray<Word> => {
      if (node.type === "HereDoc") return [literal(node.body.text)]
      return node.type === "HereString" && node.target ? expand(node.target) : []
    }

    const visit = (node: Bash.SyntaxNode, depth: number): void => {
      if (depth > limits.nesting) throw tooDeep()
      if (lazy.has(node.type)) spend(node.end - node.pos)
      if ("script" in node) whole(node.script)
      if (node.type === "Command") {
        const words = [node.name ?? [], node.args].flat().flatMap((arg) => (arg.type === "Word" ? expand(arg) : []))
        const telling = start(words, node.redirects.flatMap(inputOf), depth)
        if (node === part) reach.telling = telling
      }
      for (const word of namedBy(node)) for (const file of expand(word)) reach.files.push(file)
      const inner = depth + (lazy.has(node.type) || node.type === "CompoundList" ? 1 : 0)
      parser.forEachChild(node, (child) => visit(child, inner))
    }

    if ("type" in part) visit(part, 0)
    else reach.telling = start(counted(part), [], 0)
    return reach
  }

  return { parse: (text) => whole(parseAnyhow(text)), reachOf }
}

/** The words of a node that may name files, besides a command's arguments. */
const namedBy = (node: Bash.SyntaxNode): ReadonlyArray<Bash.Word> => {
  switch (node.type) {
    case "Redirect":
      return node.target && !(node.operator.endsWith("&") && /^(\d+|-)$/.test(node.target.text)) ? [node.target] : []
    case "Assignment":
      return node.value.type === "Word" ? [node.value] : node.value.elements
    case "For":
    case "Select":
      return node.wordlist ?? []
    default:
      return []
  }
}
