// A LangChain tool's result, in a form that JSON keeps. A resumed node runs all of its calls again, so a replay has
// to give back the same `Command` or `ToolMessage`, and not a plain object that looks like one.
import { BaseMessage } from "@langchain/core/messages"
import { Command, isCommand, MemorySaver, ParentCommand } from "@langchain/langgraph"

export type Recorded = Readonly<{ value: unknown }> | Readonly<{ kind: Kind; serialized: unknown }>

type Kind = "command" | "parent_command" | "object"

/** What a checkpoint is written with. */
const { serde } = new MemorySaver()

const fieldsOf = ({ graph, update, resume, goto }: Command): object => ({ graph, update, resume, goto })

const serialize = (kind: Kind, value: unknown): Promise<Recorded> =>
  serde.dumpsTyped(value).then(
    ([, bytes]) => ({ kind, serialized: JSON.parse(new TextDecoder().decode(bytes)) }),
    // The client finds that JSON cannot hold an error, and records the success without a value.
    (error: unknown) => ({ value: new Error("The result cannot be serialized.", { cause: error }) })
  )

/** Only what goes into the graph's state as an object is serialized, so that mere data is never revived as a class. */
export const recordOf = async (result: unknown, hasArtifact: boolean): Promise<Recorded> => {
  if (result instanceof ParentCommand) return serialize("parent_command", fieldsOf(result.command))
  if (isCommand(result)) return serialize("command", fieldsOf(result))
  return hasArtifact || BaseMessage.isInstance(result) ? serialize("object", result) : { value: result }
}

export const resultOf = async (recorded: Recorded): Promise<unknown> => {
  if (!("kind" in recorded)) return recorded.value
  const revived = await serde.loadsTyped("json", JSON.stringify(recorded.serialized))
  if (recorded.kind === "object") return revived
  return recorded.kind === "command" ? new Command(revived) : new ParentCommand(new Command(revived))
}
