import { type GateInternals, implementation, type Selection } from "@countersign/actions"
import { type Json, ToolFailed } from "@countersign/model"
import { Effect, Stream } from "effect"
import type { ServedTool, ToolSource } from "./ToolSource.js"

const describe = ({ tool, action }: Selection): ServedTool => ({
  name: tool.name,
  description: tool.description,
  inputSchema: tool[implementation].input.jsonSchema?.() ?? {},
  outputSchema: tool[implementation].output.jsonSchema?.() ?? null,
  action
})

/** A gate's tools, with their results as their output schemas encode them. */
export const gateSource = (gate: GateInternals): ToolSource => {
  const tools = new Map([...gate.graph].map(([name, selection]) => [name, describe(selection)]))
  return {
    list: (context) => Effect.map(gate.usable(context), (names) => names.flatMap((name) => tools.get(name) ?? [])),
    find: (name) => Effect.succeed(tools.get(name)),
    call: (context, name, input, control) =>
      Effect.flatMap(gate.call(context, name, input, control), (result) =>
        Effect.suspend(() => (gate.graph.get(name) as Selection).tool[implementation].output.encode(result.value)).pipe(
          Effect.map((encoded) => ({ ...result, value: JSON.parse(JSON.stringify(encoded) ?? "null") as Json })),
          // With `entryId`, which tells the caller that the call took effect and must not be repeated.
          Effect.catchAllCause(() => {
            const message = `${name} succeeded (entry ${result.entryId}), but its result could not be encoded.`
            const { entryId, replayed } = result
            return new ToolFailed({ message, detail: message, error: null, replayed, entryId: entryId ?? undefined })
          })
        )
      ),
    changes: Stream.never
  }
}

/** The first source that has a name serves it. A name that none has goes to the first, which records the refusal. */
export const combineSources = (first: ToolSource, ...rest: ReadonlyArray<ToolSource>): ToolSource => {
  const sources = [first, ...rest]
  const ownerOf = (name: string): Effect.Effect<ToolSource> =>
    Effect.findFirst(sources, (source) => Effect.map(source.find(name), (tool) => tool !== undefined)).pipe(
      Effect.flatten,
      Effect.orElseSucceed(() => first)
    )
  return {
    list: (context) =>
      Effect.forEach(sources, (source) =>
        Effect.flatMap(
          source.list(context),
          Effect.filter(({ name }: ServedTool) => Effect.map(ownerOf(name), (owner) => owner === source))
        )
      ).pipe(Effect.map((lists) => lists.flat())),
    find: (name) => Effect.flatMap(ownerOf(name), (source) => source.find(name)),
    call: (context, name, ...rest) => Effect.flatMap(ownerOf(name), (source) => source.call(context, name, ...rest)),
    changes: Stream.mergeAll(
      sources.map(({ changes }) => changes),
      { concurrency: "unbounded" }
    )
  }
}
