// The hook as a thin client. It runs before each of an agent's tool calls, so it loads neither Effect nor the command
// line's parser. Whatever it does not fully understand is left to that, which has the help and the messages.
import { parseArgs } from "node:util"
import { dialects, namesServer, runHook, serverGate } from "@countersign/hook"
import { parseDuration } from "@countersign/model/plain"

const text = { type: "string" } as const
const options = {
  url: text,
  rules: text,
  "token-file": text,
  wait: text,
  timeout: text,
  "skip-prompts": { type: "boolean" }
} as const

/** Undefined where the whole command line is needed. Otherwise it gives the exit status. */
export const runThin = (args: ReadonlyArray<string>): Promise<number> | undefined => {
  const { values, positionals, tokens } = parseArgs({ args: [...args], options, strict: false, tokens: true })
  const isPlain = tokens.every(
    (token) =>
      token.kind === "positional" ||
      (token.kind === "option" &&
        Object.hasOwn(options, token.name) &&
        (token.name === "skip-prompts" ? token.value === undefined : /^[^-]/.test(token.value ?? "")))
  )
  const dialect = dialects.find(({ name }) => positionals.join(" ") === `hook ${name}`)
  const given = values as Partial<Record<keyof typeof options, string>>
  const server = { url: given.url, tokenFile: given["token-file"] }
  if (!isPlain || dialect === undefined || !namesServer(server)) return undefined
  const [wait, timeout] = [given.wait, given.timeout].map((span) => (span ? (parseDuration(span) ?? null) : undefined))
  if (wait === null || timeout === null) return undefined
  return runHook(dialect, { wait, timeout, skipPrompts: "skip-prompts" in values }, () => serverGate(server))
}
