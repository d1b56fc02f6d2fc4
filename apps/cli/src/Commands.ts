import { coreLayer, type CoreServices } from "@countersign/runtime"
import * as Args from "@effect/cli/Args"
import type { CliApp } from "@effect/cli/CliApp"
import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as CommandDescriptor from "@effect/cli/CommandDescriptor"
import type * as Options from "@effect/cli/Options"
import { Effect } from "effect"
import { plainText } from "./Docs.js"
import { type Failure, WrongUsage } from "./Failure.js"
import { commonFlags } from "./Flags.js"
import { evenIfUnread, present, type Result, writeJson } from "./Output.js"

export type Parameters = Readonly<Record<string, Options.Options<unknown> | Args.Args<unknown>>>
export type Common = Command.Command.ParseConfig<typeof commonFlags>

interface Described {
  readonly name: string
  readonly summary: string
  /** Further paragraphs for `--help`. */
  readonly details?: string
}

export interface Leaf extends Described {
  readonly parameters: Parameters
  /** Takes the flags first, then `--`, then the arguments. Returns the exit status. */
  readonly run: (args: ReadonlyArray<string>) => Effect.Effect<number, Failure, CliApp.Environment>
}

export interface Group extends Described {
  readonly commands: ReadonlyArray<Leaf | Group>
}

interface Definition<P extends Parameters, R> extends Described {
  readonly parameters: P
  /** If it has written its own output, it returns nothing or an exit status. */
  readonly run: (
    input: Command.Command.ParseConfig<P>,
    common: Common
  ) => Effect.Effect<Result | number | void, Failure, R>
}

export const argument = (name: string, about: string): Args.Args<string> =>
  Args.withDescription(Args.text({ name }), about)

// Unknown flags are refused before this parser runs. Its guesses would only take one real flag for another.
const parsing = CliConfig.make({ isCaseSensitive: true, autoCorrectLimit: 0 })

/** A command that opens whatever it needs by itself. */
export const command = <P extends Parameters>({ run, ...definition }: Definition<P, never>): Leaf => ({
  ...definition,
  run: (args) =>
    Effect.gen(function* () {
      const { name, parameters } = definition
      const { descriptor } = Command.make(name, { input: parameters as Parameters, common: commonFlags })
      const parsed = yield* Effect.mapError(
        CommandDescriptor.parse(descriptor, [name, ...args], parsing),
        ({ error }) => new WrongUsage({ message: plainText(error).join(" ") })
      )
      if (parsed._tag === "BuiltIn" || parsed.leftover.length > 0) {
        const extra = parsed._tag === "BuiltIn" ? args : parsed.leftover
        return yield* new WrongUsage({ message: `Unexpected argument: ${extra.join(" ")}` })
      }
      const { input, common } = parsed.value
      const result = yield* run(input as Command.Command.ParseConfig<P>, common)
      if (typeof result !== "object") return result ?? 0
      yield* evenIfUnread(common.json ? writeJson(result.json) : present(result))
      return result.failed ? 1 : 0
    })
})

/** A command that runs on the ledger's services, with no configuration file. */
export const ledgerCommand = <P extends Parameters>(definition: Definition<P, CoreServices>): Leaf =>
  command({ ...definition, run: (input, common) => Effect.provide(definition.run(input, common), coreLayer({})) })
