// What the set-up has to know of a coding agent's client.
import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import type { Dialect } from "@countersign/hook"
import type { InvalidConfig, Unavailable } from "@countersign/model"
import type { Effect } from "effect"
import type { Hook, Members, Settings } from "./SettingsFile.js"

export type Level = "project" | "user"

/** Where the client would start. */
export interface Places {
  readonly project: string
  readonly home: string
  readonly env: Readonly<Record<string, string | undefined>>
  /** The folder that has the administrator's settings for each client. */
  readonly system: string
}

export interface Problem {
  readonly code: string
  /** What is wrong, and how to mend it. */
  readonly message: string
}

export interface Installed {
  readonly settings: Settings
  readonly hooks: ReadonlyArray<Hook>
}

export interface Agent extends Pick<Dialect, "name" | "title" | "before" | "after"> {
  readonly program: string
  readonly settingsFile: (level: Level, places: Places) => string
  /** Further files that it takes hooks from, when it starts in the project. */
  readonly otherFiles: (places: Places) => ReadonlyArray<string>
  /** The member by which we know our hooks from the user's. */
  readonly mark: "name" | "statusMessage"
  readonly timeoutUnitMillis: number
  /** Further members of the hook before a tool. */
  readonly failClosed: Members
  /** How to start it without its own prompts, if no hook can skip them. */
  readonly withoutPrompts?: string
  /** The shell that it runs a hook with. */
  readonly shell: (places: Places) => string
  /** Its name, in an event, for the tool that runs a shell line. */
  readonly shellTool: string
  /** What would keep it from running these hooks. */
  readonly obstacles: (
    installed: Installed,
    places: Places
  ) => Effect.Effect<ReadonlyArray<Problem>, InvalidConfig | Unavailable>
}

export const problemIf = (found: unknown, code: string, message: string): ReadonlyArray<Problem> =>
  found ? [{ code, message }] : []

/** From `folder` up to the root of its git repository, or only `folder` if it is in none. */
export const upToRepository = (folder: string): ReadonlyArray<string> => {
  const folders = [folder]
  for (let at = folder; !existsSync(join(at, ".git")); folders.push(at)) {
    if (at === dirname(at)) return [folder]
    at = dirname(at)
  }
  return folders
}
