// The rules that a `rules` command works on, and the tools around them.
import { existsSync } from "node:fs"
import { implementation, type Selection } from "@countersign/actions"
import { InvalidConfig } from "@countersign/model"
import { type KnownAction, readRules, type RuleSet, type RulesSource } from "@countersign/rules"
import { type CountersignConfig, loadConfig, readRulesText, resolveConfig } from "@countersign/runtime"
import { Effect, Schema } from "effect"
import type { Common } from "./Commands.js"
import { type Flag, flag } from "./Flags.js"

export const usualRulesFile = "countersign.yaml"

export const rulesFileFlag: Flag<string> = flag(
  "rules",
  "FILE",
  "The default is the configuration's rules, or else countersign.yaml, .yml or .json.",
  Schema.NonEmptyString
)

const sourceOf = (file: string | undefined, config: CountersignConfig): Effect.Effect<RulesSource, InvalidConfig> => {
  const setting = file ?? config.rules ?? [usualRulesFile, "countersign.yml", "countersign.json"].find(existsSync)
  if (setting === undefined) {
    return new InvalidConfig({
      message: `There is no ${usualRulesFile} here, and no configuration has rules. Give --rules FILE.`
    })
  }
  return typeof setting === "string"
    ? Effect.map(readRulesText(setting), (text) => ({ file: setting, text }))
    : Effect.succeed({ data: setting })
}

export const rulesOf = (config: CountersignConfig): Effect.Effect<RuleSet, InvalidConfig> =>
  Effect.flatMap(sourceOf(undefined, config), (source) => readRules(source))

/** With a file, it loads no configuration. */
export const loadRules = (file: string | undefined, { config }: Common): Effect.Effect<RuleSet, InvalidConfig> =>
  file === undefined ? Effect.flatMap(loadConfig(config), rulesOf) : rulesOf({ rules: file })

export type KnownTool = KnownAction & Selection

export interface Workspace {
  readonly source: RulesSource
  /** Undefined where no configuration gives tools. */
  readonly actions: ReadonlyArray<KnownTool> | undefined
  readonly hasUpstreams: boolean
}

export const loadWorkspace = (file: string | undefined, common: Common): Effect.Effect<Workspace, InvalidConfig> =>
  Effect.gen(function* () {
    const config = yield* loadConfig(common.config)
    const { graph, upstreams } = yield* resolveConfig(config)
    const known = ({ tool, action }: Selection): KnownTool => ({
      tool,
      action,
      commandTargetField: tool.action.commandTargetField,
      inputSchema: tool[implementation].input.jsonSchema?.()
    })
    return {
      source: yield* sourceOf(file, config),
      actions: graph && [...graph.values()].map(known),
      hasUpstreams: upstreams.length > 0
    }
  })
