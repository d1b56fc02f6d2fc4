import { join, resolve } from "node:path"
import { claudeCode as dialect } from "@countersign/hook"
import { Effect } from "effect"
import { type Agent, type Level, type Places, problemIf, upToRepository } from "./Agent.js"
import { firstComment, readSettings, settingOf } from "./SettingsFile.js"

// The installed command has this machine's paths, so it goes in the file that a project does not commit.
const localIn = (folder: string): string => join(folder, ".claude/settings.local.json")

const settingsFile = (level: Level, { project, home, env }: Places): string =>
  level === "project" ? localIn(project) : resolve(env.CLAUDE_CONFIG_DIR || join(home, ".claude"), "settings.json")

const otherFiles = ({ project }: Places): ReadonlyArray<string> => [
  localIn(upToRepository(project).at(-1) ?? project),
  join(project, ".claude/settings.json")
]

export const claudeCode: Agent = {
  ...dialect,
  program: "claude",
  settingsFile,
  otherFiles,
  mark: "statusMessage",
  timeoutUnitMillis: 1000,
  failClosed: { onFailure: "block" },
  shell: () => "/bin/sh",
  shellTool: "Bash",
  obstacles: ({ settings }, places) =>
    Effect.gen(function* () {
      const folder = process.platform === "darwin" ? "ClaudeCode" : "claude-code"
      const managed = yield* readSettings(join(places.system, folder, "managed-settings.json"))
      const files = [settingsFile("project", places), ...otherFiles(places), settingsFile("user", places)]
      const layers = [managed, ...(yield* Effect.forEach(files, readSettings))]
      const switchedIn = layers.find((layer) => settingOf(layer, "disableAllHooks") !== undefined)
      const comment = firstComment(settings)
      return [
        ...problemIf(
          comment,
          "SETTINGS_IGNORED",
          `${comment}: Claude Code ignores a settings file that has a comment. Take the comments out.`
        ),
        ...problemIf(
          switchedIn && settingOf(switchedIn, "disableAllHooks"),
          "HOOKS_DISABLED",
          `${switchedIn?.path} turns hooks off. Take disableAllHooks out of it.`
        ),
        ...problemIf(
          settingOf(managed, "allowManagedHooksOnly"),
          "HOOKS_DISABLED",
          `${managed.path} allows only its own hooks. Ask your administrator to copy ours into it.`
        )
      ]
    })
}
