import { InvalidConfig } from "@countersign/model"
import { compileTemplate, type Template } from "@countersign/rules"
import { Effect, Option } from "effect"
import type { Graph } from "./Graph.js"

const fromFunction =
  (summarize: (input: never) => string): Template =>
  (facts) =>
    Option.liftThrowable(summarize)(facts.input as never).pipe(
      Option.filter((text) => typeof text === "string"),
      Option.getOrUndefined
    )

/** The summaries that tools declare, by the tool's name. */
export const compileSummaries = (graph: Graph): Effect.Effect<ReadonlyMap<string, Template>, InvalidConfig> =>
  Effect.gen(function* () {
    const templates = new Map<string, Template>()
    for (const [name, { tool }] of graph) {
      const { summary } = tool.action
      if (typeof summary === "function") templates.set(name, fromFunction(summary))
      else if (summary !== undefined) {
        const inTool = ({ message }: InvalidConfig): InvalidConfig =>
          new InvalidConfig({ message: `Tool ${name}: summary: ${message}` })
        templates.set(name, yield* Effect.mapError(compileTemplate(summary), inTool))
      }
    }
    return templates
  })
