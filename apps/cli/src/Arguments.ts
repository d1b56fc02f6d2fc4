// @effect/cli ties a flag to one level of a command, takes an unknown flag for an argument, and lets a switch swallow
// a following `1` or `no`. So Node splits the command line first, and the library gets it in one unambiguous order.
import { parseArgs } from "node:util"
import { levensteinDistance } from "@effect/cli/AutoCorrect"
import { defaultConfig } from "@effect/cli/CliConfig"
import { Either } from "effect"
import type { Group, Leaf } from "./Commands.js"
import { describe, type ParameterDoc } from "./Docs.js"
import { WrongUsage } from "./Failure.js"
import { commonFlags } from "./Flags.js"

interface Given {
  /** With its dashes. */
  readonly name: string
  readonly value: string | undefined
  /** Whether the value was the next word, and looks like a flag itself. */
  readonly doubtful: boolean
}

export interface Invocation {
  readonly node: Group | Leaf
  /** The words that name `node`. */
  readonly path: string
  readonly flags: ReadonlyArray<Given>
  readonly positionals: ReadonlyArray<string>
}

const flagsOf = (node: Group | Leaf): ReadonlyArray<ParameterDoc> =>
  "commands" in node
    ? node.commands.flatMap(flagsOf)
    : Object.values({ ...node.parameters, ...commonFlags })
        .map(describe)
        .filter(({ isFlag }) => isFlag)

const descend = (invocation: Invocation): Invocation => {
  const [word, ...positionals] = invocation.positionals
  const node = "commands" in invocation.node ? invocation.node.commands.find(({ name }) => name === word) : undefined
  return node ? descend({ ...invocation, node, path: `${invocation.path} ${word}`, positionals }) : invocation
}

/** Finds the command, wherever the flags are. A flag that takes a value in one command must do so in all. */
export const split = (root: Group, args: ReadonlyArray<string>): Invocation => {
  const valued = flagsOf(root).flatMap(({ names, placeholder }) => (placeholder === undefined ? [] : names))
  const options = Object.fromEntries(valued.map((name) => [name.slice(2), { type: "string" as const }]))
  const { tokens, positionals } = parseArgs({ args: [...args], options, strict: false, tokens: true })
  const flags = tokens
    .filter((token) => token.kind === "option")
    .map(({ rawName, value, inlineValue }) => ({
      name: rawName,
      value,
      doubtful: inlineValue === false && value.startsWith("--")
    }))
  if (positionals[0] === "help") flags.push({ name: "--help", value: undefined, doubtful: false })
  return descend({
    node: root,
    path: root.name,
    flags,
    positionals: positionals.slice(positionals[0] === "help" ? 1 : 0)
  })
}

const wrong = (message: string): Either.Either<never, WrongUsage> => Either.left(new WrongUsage({ message }))

/** A `reason` is required, a `comment` is optional and a `reasonCode` is a code, which is easy to forget. */
const alike = ["--comment", "--reason", "--reason-code"]

const unknown = (kind: string, word: string, known: ReadonlyArray<string>): Either.Either<never, WrongUsage> => {
  const distance = (name: string): number => levensteinDistance(word.slice(0, 64), name, defaultConfig)
  const [nearest] = known
    .filter((name) => distance(name) <= (word.length > 5 ? 2 : 1) || (alike.includes(word) && alike.includes(name)))
    .sort((a, b) => distance(a) - distance(b))
  return wrong(`Unknown ${kind} ${word}.${nearest === undefined ? "" : ` Did you mean ${nearest}?`}`)
}

/** The command to run, and its arguments in the order that it takes them. */
export const arrange = ({
  node,
  flags,
  positionals
}: Invocation): Either.Either<readonly [Leaf, ReadonlyArray<string>], WrongUsage> => {
  const known = flagsOf(node)
  const words = new Map<ParameterDoc, ReadonlyArray<string>>()
  for (const { name, value, doubtful } of flags) {
    const flag = known.find(({ names }) => names.includes(name))
    if (flag === undefined)
      return unknown(
        "option",
        name,
        known.flatMap(({ names }) => names)
      )
    if (flag.placeholder === undefined) {
      if (value !== undefined) return wrong(`${name} takes no value.`)
    } else {
      if (value === undefined || doubtful) return wrong(`${name} needs a value: ${name}=${flag.placeholder}.`)
      if (words.has(flag) && !flag.repeats) return wrong(`${name} is given twice. It takes one ${flag.placeholder}.`)
    }
    words.set(flag, value === undefined ? [name] : [...(words.get(flag) ?? []), name, value])
  }
  if (!("commands" in node)) return Either.right([node, [...[...words.values()].flat(), "--", ...positionals]])
  const names = node.commands.map(({ name }) => name)
  return positionals[0] === undefined
    ? wrong(`Name a command: ${names.join(", ")}.`)
    : unknown("command", positionals[0], names)
}
