// Which rules a serving command uses.
import { existsSync } from "node:fs"
import type { RulesSetting } from "@countersign/runtime"
import { Effect, Schema } from "effect"
import { WrongUsage } from "./Failure.js"
import { type Flag, flag } from "./Flags.js"

export const servedRulesFlag: Flag<string> = flag(
  "rules",
  "FILE",
  "Allow, hold or deny calls by these rules. A change to the file is taken without a restart.",
  Schema.NonEmptyString
)

const usualName = "countersign.yaml"

/** A file is never taken unasked: a client chooses the folder, and whoever can write there could allow anything. */
export const chooseRules = <Config extends Readonly<{ rules?: RulesSetting | undefined }>>(
  file: string | undefined,
  config: Config
): Effect.Effect<Config, WrongUsage> => {
  if (config.rules !== undefined) {
    return file === undefined
      ? Effect.succeed(config)
      : new WrongUsage({ message: "Give --rules, or else `rules` in the configuration, and not both." })
  }
  if (file !== undefined) return Effect.succeed({ ...config, rules: file })
  const warning = `No rules are in use. To use the ${usualName} in this folder, add --rules ${usualName}.`
  return Effect.as(existsSync(usualName) ? Effect.logWarning(warning) : Effect.void, config)
}
