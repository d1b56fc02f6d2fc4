import { join } from "node:path"
import { scratchFolder } from "@countersign/testing"

/** An environment in which nothing leads to the settings, the server or the token of whoever runs the tests. */
export const ownHome = () => {
  const HOME = scratchFolder()
  return {
    HOME,
    CLAUDE_CONFIG_DIR: "",
    CODEX_HOME: "",
    GEMINI_CLI_HOME: "",
    GEMINI_CLI_SYSTEM_SETTINGS_PATH: join(HOME, "system.json"),
    GEMINI_CLI_TRUSTED_FOLDERS_PATH: "",
    GEMINI_CLI_TRUST_WORKSPACE: "",
    COUNTERSIGN_URL: "",
    COUNTERSIGN_TOKEN: ""
  }
}
