import { claudeCode } from "./clients/ClaudeCode.js"
import { codex } from "./clients/Codex.js"
import { gemini } from "./clients/Gemini.js"
import type { Dialect } from "./Dialect.js"

export type { Gate } from "./Answer.js"
export type { Dialect } from "./Dialect.js"
export { type HookSettings, runHook } from "./Hook.js"
export { namesServer, serverGate } from "./Server.js"

export { claudeCode, codex, gemini }
export const dialects: ReadonlyArray<Dialect> = [claudeCode, codex, gemini]
