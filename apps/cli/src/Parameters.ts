import { Either } from "effect"
import { WrongUsage } from "./Failure.js"

/** A flag or an argument of a command. The parser, the help and the surface report all read this one declaration. */
export interface Parameter<A> {
  readonly isFlag: boolean
  /** A flag's spellings, with their dashes, or what stands for an argument. */
  readonly names: readonly [string, ...ReadonlyArray<string>]
  /** What stands for a flag's value, if it takes one. */
  readonly placeholder?: string
  /** Whether an argument may be left out. */
  readonly optional?: boolean
  readonly repeats?: boolean
  /** An argument that takes all the words after `--`, and no others. */
  readonly afterDashes?: boolean
  readonly about: string
  /** Takes one text for each time that the parameter was given. */
  readonly read: (texts: ReadonlyArray<string>) => Either.Either<A, WrongUsage>
}

export type Parameters = Readonly<Record<string, Parameter<unknown>>>

export type Values<P extends Parameters> = { readonly [K in keyof P]: P[K] extends Parameter<infer A> ? A : never }

export const wrong = (message: string): Either.Either<never, WrongUsage> => Either.left(new WrongUsage({ message }))

export const argument = (name: string, about: string): Parameter<string> => ({
  isFlag: false,
  names: [name],
  about,
  read: ([text]) => (text === undefined ? wrong(`Missing argument <${name}>.`) : Either.right(text))
})

export const optionalArgument = (name: string, about: string): Parameter<string | undefined> => ({
  ...argument(name, about),
  optional: true,
  read: ([text]) => Either.right(text)
})

/** All the arguments that are left, if any. */
export const restArguments = (name: string, about: string): Parameter<ReadonlyArray<string>> => ({
  ...argument(name, about),
  optional: true,
  repeats: true,
  read: Either.right
})
