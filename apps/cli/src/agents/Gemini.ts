import { dirname, join, resolve } from "node:path"
import { gemini as dialect } from "@countersign/hook"
import { Effect } from "effect"
import { type Agent, type Level, type Places, problemIf } from "./Agent.js"
import { readSettings, type Settings, settingOf } from "./SettingsFile.js"

const userFolder = ({ home, env }: Places): string => resolve(env.GEMINI_CLI_HOME || home, ".gemini")

const settingsFile = (level: Level, places: Places): string =>
  join(level === "project" ? join(places.project, ".gemini") : userFolder(places), "settings.json")

/** The longest of the listed paths that holds the project decides. */
const isTrusted = (listed: Settings, project: string): boolean => {
  const [nearest] = Object.entries(settingOf(listed) as object)
    .filter(([path, level]) =>
      join(project, "/").startsWith(join(level === "TRUST_PARENT" ? dirname(path) : path, "/"))
    )
    .sort(([a], [b]) => b.length - a.length)
  return nearest?.[1] === "TRUST_FOLDER" || nearest?.[1] === "TRUST_PARENT"
}

export const gemini: Agent = {
  ...dialect,
  program: "gemini",
  settingsFile,
  otherFiles: () => [],
  mark: "name",
  timeoutUnitMillis: 1,
  failClosed: {},
  withoutPrompts: "gemini --yolo",
  shell: () => "bash",
  shellTool: "run_shell_command",
  obstacles: ({ settings, hooks }, places) =>
    Effect.gen(function* () {
      const { env, project } = places
      const folder = process.platform === "darwin" ? "GeminiCli" : "gemini-cli"
      const system = yield* readSettings(
        env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(places.system, folder, "settings.json")
      )
      const user = yield* readSettings(settingsFile("user", places))
      const layers = [system, yield* readSettings(settingsFile("project", places)), user]
      const switchedIn = layers.find((layer) => settingOf(layer, "hooksConfig", "enabled") !== undefined)
      const listedIn = layers.find((layer) =>
        hooks.some(({ handler }) => [settingOf(layer, "hooksConfig", "disabled")].flat().includes(handler.name))
      )

      const asksForTrust = [system, user]
        .map((layer) => settingOf(layer, "security", "folderTrust", "enabled"))
        .find((value) => value !== undefined)
      const listed = yield* readSettings(
        env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(userFolder(places), "trustedFolders.json")
      )
      const trusted =
        env.GEMINI_RESTRICTED_MODE !== "true" &&
        env.GEMINI_CLI_TRUST_WORKSPACE !== "false" &&
        (env.GEMINI_CLI_TRUST_WORKSPACE === "true" || asksForTrust === false || isTrusted(listed, project))
      return [
        ...problemIf(
          settings.hasByteOrderMark,
          "SETTINGS_IGNORED",
          `Gemini CLI cannot read ${settings.path}, because it has a byte order mark. Take that out.`
        ),
        ...problemIf(
          switchedIn && settingOf(switchedIn, "hooksConfig", "enabled") === false,
          "HOOKS_DISABLED",
          `${switchedIn?.path} turns hooks off. Take hooksConfig.enabled out of it.`
        ),
        ...problemIf(
          listedIn,
          "HOOKS_DISABLED",
          `${listedIn?.path} turns our hook off. Take it out of hooksConfig.disabled.`
        ),
        ...problemIf(
          !trusted,
          "FOLDER_NOT_TRUSTED",
          "Gemini CLI runs no hooks in a folder that you have not trusted. Start gemini here, and trust the folder."
        )
      ]
    })
}
