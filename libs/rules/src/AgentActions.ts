// The actions of `countersign hook`, which every server declares, so that one rules file serves every coding agent.
import { InvalidInput, isShellLine } from "@countersign/model"
import { Predicate } from "effect"
import type { ActionData } from "./Format.js"
import type { InputCheck } from "./InputSchema.js"
import type { Template } from "./RuleSet.js"
import { excessOf } from "./shell/Line.js"

/** Each with the fields of its input that say what it is about. */
const subjects: ReadonlyMap<string, ReadonlyArray<string>> = new Map([
  ["shell.run", ["command"]],
  ["file.read", ["path", "paths"]],
  ["file.write", ["path", "paths"]],
  ["web.fetch", ["url", "prompt"]]
])

/** Beside `mcp.NAME.TOOL`, which a gateway has too. */
export const agentActionNames: ReadonlyArray<string> = [...subjects.keys(), "tool.*"]

/** A client's own prompt and its longest command both fit. */
const deadline = 15 * 60_000

/** What stands for an action of the hook's where the rules say nothing else. */
export const agentAction = (name: string): ActionData | undefined => {
  const [, tool, server] = /^(?:(tool)|mcp\.([^.]+))\../.exec(name) ?? []
  const owner = subjects.has(name) ? name : (tool ?? server)
  return owner === undefined
    ? undefined
    : { name, deadline, package: owner, ...(name === "file.read" && { kind: "read" }) }
}

const checkLine: InputCheck = (input) => {
  const command: unknown = Object(input).command
  const excess = isShellLine(command) ? excessOf(command) : undefined
  return excess ? new InvalidInput({ field: "input.command", message: `input.command ${excess}.` }) : undefined
}

export const agentInputCheck = (name: string): InputCheck | undefined => (name === "shell.run" ? checkLine : undefined)

export const agentSummary = (name: string): Template | undefined => {
  const fields = subjects.get(name)
  if (fields === undefined) return undefined
  return ({ input }) => {
    const given = Object(input) as Readonly<Record<string, unknown>>
    const subject = fields
      .flatMap((field) => given[field])
      .filter(Predicate.isString)
      .join(" ")
    // It goes first, where no line can push it out of sight.
    return subject ? (given.unsandboxed ? "[outside the sandbox] " : "") + subject : undefined
  }
}
