// One server's entry, with the gateway before it and without. The gated entry holds all that the way back needs, so
// that the way back takes along whatever its user has changed since.
import { existsSync } from "node:fs"
import { canonicalJson, type Json } from "@countersign/model"
import { isPlainUrl } from "@countersign/tools"
import { Either, Option, Predicate, Record, Schema, Struct } from "effect"
import type { Members } from "../SettingsFile.js"

export type Flag = readonly [name: string, value?: string]

/** What the gateway gets for itself. */
export interface Gate {
  readonly flags: ReadonlyArray<Flag>
  readonly env: Members
}

/** Its value has the members that the gateway took the place of, with null for those that the entry still tells. */
const mark = "COUNTERSIGN_REPLACED"
const carried = "COUNTERSIGN_UPSTREAM_"

/** The gateway would take these for its own, and keep them from the server. */
const isGateways = (name: string): boolean => /^(DATABASE_(REPLICA_)?URL$|PG|COUNTERSIGN_|NODE_OPTIONS$)/i.test(name)

const urlKeys = ["httpUrl", "url"]
const headerKeys = ["headers", "http_headers"]
const told = ["command", "args", "env", ...urlKeys, ...headerKeys, "env_http_headers", "bearer_token_env_var"]
/** A client refuses or ignores these beside a command. */
const ofUrl = ["type", "env_vars", "oauth", "oauth_resource", "auth", "scopes"]

const obstacles: Readonly<Record<string, string>> = {
  envFile: "its envFile could set the gateway's database. Move the variables to env",
  sandboxEnabled: "its sandbox would hold the gateway too",
  headersHelper: "its headers come from a program",
  http_headers_helper: "its headers come from a program",
  authProviderType: "its credentials come from the client"
}

const Texts = Schema.Record({ key: Schema.String, value: Schema.String })
const isReadable = Schema.is(
  Schema.partial(
    Schema.Struct({
      ...Record.fromIterableWith(["type", "command", "bearer_token_env_var", ...urlKeys], (key) => [
        key,
        Schema.String
      ]),
      ...Record.fromIterableWith(["env_http_headers", ...headerKeys], (key) => [key, Texts]),
      args: Schema.Array(Schema.String),
      env: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
      env_vars: Schema.Array(Schema.String)
    })
  )
)

const membersOf = (value: unknown): Members => (Predicate.isRecord(value) ? value : {})
const wordsOf = (value: unknown): ReadonlyArray<string> => (Array.isArray(value) ? value.map(String) : [])
const only = (members: Members, keep: (key: string) => boolean): Members =>
  Record.filter(members, (_, key) => keep(key))

/** How the gateway is told of the server. */
interface Passage extends Gate {
  readonly words: ReadonlyArray<string>
  readonly members: Members
}

/** Puts each value in a variable of its own, which a flag names. The client expands it there as it did before. */
const inVariables = (flag: string, values: Members): Gate => {
  const all = Object.entries(values).map(([name, value], at) => ({ name, value, variable: `${carried}${at + 1}` }))
  return {
    flags: all.map(({ name, variable }) => [flag, `${name}=${variable}`]),
    env: Object.fromEntries(all.map(({ variable, value }) => [variable, value]))
  }
}

const ofCommand = (entry: Members): Either.Either<Passage, string> => {
  const words = [String(entry.command), ...wordsOf(entry.args)]
  const [command = ""] = words
  if (/(countersign(@\S*|\.cmd)? (gateway|mcp)|dist.cli\.c?js gateway)( |$)/.test(words.slice(0, 4).join(" ")))
    return Either.left("it starts Countersign already")
  if (words.length === 1 && /^[^/\\]* /.test(command) && !existsSync(command))
    return Either.left("its command has arguments in it. Move them to args")
  const shared = wordsOf(entry.env_vars).find(isGateways)
  if (shared) return Either.left(`the gateway would take ${shared} in its env_vars for its own. Move it to env`)
  const { flags, env } = inVariables("--env-from", only(membersOf(entry.env), isGateways))
  return Either.right({ flags, env, words: ["--", ...words], members: {} })
}

const ofRemote = (entry: Members): Either.Either<Passage, string> => {
  const [url, other] = urlKeys.map((key) => entry[key]).filter(Predicate.isString)
  if (url === undefined || other !== undefined) return Either.left("it needs one command or one URL")
  if (!/^(https?:\/\/|\$)/i.test(url)) return Either.left("its URL is not http or https")
  if (/^\w+:\/\/[^/]*@/.test(url)) return Either.left("its URL has a user's name. Move the credentials to a header")
  const headers = { ...membersOf(entry.headers), ...membersOf(entry.http_headers) }
  const named = membersOf(entry.env_http_headers)
  const bearer = entry.bearer_token_env_var === undefined ? [] : [String(entry.bearer_token_env_var)]
  const variables = [...Object.values(named).map(String), ...bearer]
  if (![...Object.keys({ ...headers, ...named }), ...variables].every((name) => /^[\w.-]+$/.test(name)))
    return Either.left("a header or its variable has an unusual name")
  const { flags, env } = inVariables("--header-from", headers)
  return Either.right({
    flags: [
      isPlainUrl(url) ? ["--url", url] : ["--url-from", `${carried}URL`],
      ...flags,
      ...Object.entries(named).map(([name, variable]): Flag => ["--header-from", `${name}=${String(variable)}`]),
      ...bearer.map((variable): Flag => ["--header", `Authorization: Bearer \${${variable}}`])
    ],
    env: { ...(!isPlainUrl(url) && { [`${carried}URL`]: url }), ...env },
    words: [],
    members: {
      ...("type" in entry && { type: "stdio" }),
      // Codex hands a command only the variables that are listed.
      ...(variables.length > 0 && { env_vars: variables })
    }
  })
}

/** `program` is Node.js and our script. On the left is why the entry has to stay as it is. */
export const gated = (entry: Members, program: readonly [string, string], gate: Gate): Either.Either<Members, string> =>
  Either.gen(function* () {
    const obstacle = Object.keys(obstacles).find((key) => entry[key])
    if (obstacle) return yield* Either.left(obstacles[obstacle] ?? "")
    if (!isReadable(entry as unknown))
      return yield* Either.left("one of its settings has a type that is not known here")
    const isCommand = !!entry.command && !urlKeys.some((key) => key in entry)
    if (entry.command && !isCommand) return yield* Either.left("it needs one command or one URL")
    const { flags, env, words, members } = yield* isCommand ? ofCommand(entry) : ofRemote(entry)
    const replaced = only(entry, (key) => told.includes(key) || (!isCommand && ofUrl.includes(key)))
    return {
      ...only(entry, (key) => !Object.hasOwn(replaced, key)),
      ...members,
      command: program[0],
      args: [program[1], "gateway", ...gate.flags.flat(), ...flags.flat(), ...words],
      env: {
        ...only(membersOf(entry.env), (name) => !isGateways(name)),
        ...env,
        ...gate.env,
        [mark]: canonicalJson(Record.map(replaced, (value, key) => (told.includes(key) ? null : (value as Json))))
      }
    }
  })

const flagsIn = (words: ReadonlyArray<string>): ReadonlyArray<Flag> =>
  words.flatMap((word, at): ReadonlyArray<Flag> => {
    if (!word.startsWith("-")) return []
    const [name = "", value = words[at + 1]?.startsWith("-") ? undefined : words[at + 1]] = word.split(/=(.*)/s)
    return [value === undefined ? [name] : [name, value]]
  })

const passing = ["--url", "--url-from", "--header", "--header-from", "--env-from"]

const decodeMark = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Unknown }))
)

export interface Ungated {
  readonly entry: Members
  readonly gate: Gate
}

/** The reverse of `gated`. Undefined for an entry that it did not write, or that no longer starts a gateway. */
export const ungated = (entry: Members): Ungated | undefined => {
  const variables = membersOf(entry.env)
  const replaced = Option.getOrUndefined(decodeMark(variables[mark]))
  const all = wordsOf(entry.args)
  const dashes = all.includes("--") ? all.indexOf("--") : all.length
  if (replaced === undefined || !all.slice(0, dashes).includes("gateway")) return undefined
  const flags = flagsIn(all.slice(all.indexOf("gateway") + 1, dashes))
  const valuesOf = (name: string): ReadonlyArray<string> =>
    flags.flatMap(([it, value = ""]) => (it === name ? value : []))
  const pairsOf = (name: string, sign: RegExp): Members =>
    Object.fromEntries(valuesOf(name).map((it) => it.split(sign)))
  const resolved = (pairs: Members): Members =>
    Record.filterMap(pairs, (variable) => Record.get(variables, String(variable)))

  const [command, ...args] = all.slice(dashes + 1)
  const url = valuesOf("--url")[0] ?? variables[valuesOf("--url-from")[0] ?? ""]
  if ((command ?? url) === undefined) return undefined
  const [written, named] = [pairsOf("--header", /:\s*(.*)/), pairsOf("--header-from", /=/)]
  const bearer = "bearer_token_env_var" in replaced && /^Bearer \$\{(\w+)\}$/.exec(String(written.Authorization))?.[1]
  const keyFor = (keys: ReadonlyArray<string>, usual: string): string => keys.find((key) => key in replaced) ?? usual
  const lists = {
    args,
    env: { ...only(variables, (name) => !isGateways(name)), ...resolved(pairsOf("--env-from", /=/)) },
    [keyFor(headerKeys, "headers")]: {
      ...only(written, (name) => !bearer || name !== "Authorization"),
      ...resolved(named)
    },
    env_http_headers: only(named, (name) => !Object.hasOwn(variables, String(named[name])))
  }
  return {
    entry: {
      ...only(entry, (key) => !told.includes(key) && (command !== undefined || !ofUrl.includes(key))),
      ...only(replaced, (key) => !told.includes(key)),
      ...(command === undefined ? { [keyFor(urlKeys, "url")]: url } : { command }),
      ...(bearer && { bearer_token_env_var: bearer }),
      ...Record.filter(lists, (list, key) => key in replaced || Struct.keys(list).length > 0)
    },
    gate: {
      flags: flags.filter(([name]) => !passing.includes(name)),
      env: only(variables, (name) => isGateways(name) && name !== mark && !name.startsWith(carried))
    }
  }
}
