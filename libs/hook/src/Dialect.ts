// What differs between coding agents.
import type { Report } from "@countersign/client"
import type { Fields, ToolEvent } from "./Event.js"

/**
 * What a tool call asks for, in words that are the same for every client.
 * Paths are as the client gave them. `named` are further ones for a deny or a hold to see.
 */
export type Intent =
  | Readonly<{ kind: "shell"; command: string; folder?: string | undefined; unsandboxed?: boolean }>
  | Readonly<{ kind: "read" | "write"; paths: ReadonlyArray<string>; named?: ReadonlyArray<string>; details?: Fields }>
  | Readonly<{ kind: "fetch"; input: Fields }>
  | Readonly<{ kind: "mcp"; server: string; tool: string; input: Fields }>
  | Readonly<{ kind: "other"; tool: string; input: Fields }>

export interface Dialect {
  /** On our command line, and in the ledger. */
  readonly name: string
  readonly title: string
  /** The event before a tool runs, and those after. */
  readonly before: string
  readonly after: ReadonlyArray<string>
  /** The project's folder, which the agent cannot choose as it can the event's `cwd`. */
  readonly project: () => string | undefined
  /** Leaves out what a model rewrites when it sends a call again, such as a description or a timeout. */
  readonly intentOf: (event: ToolEvent) => Intent
  /** What the events before and after one call share. Undefined for a client that gives a call no id. */
  readonly callIdOf: (event: ToolEvent) => string | undefined
  /** From an event after a tool. It says no more than the client has said. */
  readonly reportOf: (event: ToolEvent, intent: Intent) => Report
  /** Each gives what to print, or undefined for nothing. A client may run the tool if it meets a field it lacks. */
  readonly allow: (skipPrompts: boolean) => object | undefined
  readonly deny: (reason: string) => object
  readonly stop: (reason: string) => object
}

export const ranUnseen = (why: string): Report => ({ outcome: "unknown", ran: true, error: why })
