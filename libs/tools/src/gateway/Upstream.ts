import { scryptSync } from "node:crypto"
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { type PolicyDeclaration, PolicyFields } from "@countersign/actions"
import { canonicalJson, decoder, Identifier, InvalidConfig, ownWords, Risk, DurationUpTo } from "@countersign/model"
import { type Duration, Either, Schema } from "effect"

/** What the configuration says of one upstream tool. It beats `allow` and the tool's annotations. */
export interface UpstreamToolConfig {
  readonly approval?: "never" | "required"
  readonly risk?: Risk
  /** Giving a policy means that the tool needs approval. */
  readonly policy?: PolicyDeclaration
  /** A read's result is not kept, and it never has an unknown outcome. The default is `execute`. */
  readonly kind?: "read" | "create" | "update" | "delete" | "execute"
  /** The argument that holds the target's id. Without it, the target is the upstream server. */
  readonly commandTargetField?: string
  /** Only with `commandTargetField`. The default is the upstream's name. */
  readonly targetType?: string
  readonly timeout?: Duration.DurationInput
}

type Variables = Readonly<Record<string, string | undefined>>

/** Another MCP server, whose tools are served through the gate. Give either `command` or `url`. */
export interface UpstreamConfig {
  readonly command?: string
  readonly args?: ReadonlyArray<string>
  readonly env?: Variables
  readonly cwd?: string
  /** A Streamable HTTP endpoint, or one of the older SSE transport. */
  readonly url?: string
  readonly headers?: Readonly<Record<string, string>>
  /** The tools that need no approval, by the upstream's names for them. `*` stands for any text. */
  readonly allow?: ReadonlyArray<string>
  /** The tools that are neither listed nor callable, in the same form. */
  readonly hide?: ReadonlyArray<string>
  /** Lets the upstream's `readOnlyHint` waive approval, and its `destructiveHint` set the risk. */
  readonly trustAnnotations?: boolean
  /** For every tool that needs approval and has no policy of its own. */
  readonly policy?: PolicyDeclaration
  /** A caller needs all of these, for any of the tools. */
  readonly scopes?: ReadonlyArray<string>
  /** Goes before each tool's name, to keep two upstreams apart. */
  readonly prefix?: string
  /** How long a call may take. The default is 55 seconds, just short of when most clients stop listening. */
  readonly timeout?: Duration.DurationInput
  /** Under `countersign gateway`, gives it the client's roots. An approval then holds only under the roots of its time. */
  readonly roots?: boolean
  /** Under `countersign gateway`, lets it put questions to the client's user. No approver sees the answers. */
  readonly elicitation?: boolean
  readonly tools?: Readonly<Record<string, UpstreamToolConfig>>
}

export interface Upstream extends UpstreamConfig {
  /** Undefined for one that goes by the name that its server gives. */
  readonly name: string | undefined
}

const { optional } = Schema
const text = (holds: (text: string) => boolean, rule: string): Schema.Schema<string> =>
  Schema.String.pipe(Schema.filter((value) => holds(value) || ownWords(rule)))

export const UpstreamName: Schema.Schema<string> = text(
  (name) => /^[\w.-]{1,64}$/.test(name),
  "must be 1 to 64 letters, digits, _, - or ."
)

export const UpstreamUrl: Schema.Schema<string> = text(
  (url) => /^https?:\/\//i.test(url) && URL.canParse(url) && !new URL(url).username && !new URL(url).password,
  "must be an http or https URL. Credentials belong in a header"
)

export const UpstreamTimeout: Schema.Schema<number, Duration.DurationInput> = DurationUpTo("1 day")

const ToolFields = Schema.Struct({
  approval: optional(Schema.Literal("never", "required")),
  risk: optional(Risk),
  policy: optional(PolicyFields),
  kind: optional(Schema.Literal("read", "create", "update", "delete", "execute")),
  commandTargetField: optional(Identifier),
  targetType: optional(Identifier),
  timeout: optional(UpstreamTimeout)
}).pipe(
  Schema.filter(
    (tool) => !(tool.policy && tool.approval === "never") || ownWords("has a policy but needs no approval")
  ),
  Schema.filter(
    (tool) => !tool.targetType || !!tool.commandTargetField || ownWords("has a targetType but no commandTargetField")
  )
)

const Fields = Schema.Struct({
  command: optional(Schema.NonEmptyString),
  args: optional(Schema.Array(Schema.String)),
  env: optional(Schema.Record({ key: Schema.String, value: Schema.UndefinedOr(Schema.String) })),
  cwd: optional(Schema.NonEmptyString),
  url: optional(UpstreamUrl),
  headers: optional(Schema.Record({ key: Schema.String, value: Schema.String })),
  allow: optional(Schema.Array(Identifier)),
  hide: optional(Schema.Array(Identifier)),
  trustAnnotations: optional(Schema.Boolean),
  policy: optional(PolicyFields),
  scopes: optional(Schema.Array(Identifier)),
  prefix: optional(UpstreamName),
  timeout: optional(UpstreamTimeout),
  roots: optional(Schema.Boolean),
  elicitation: optional(Schema.Boolean),
  tools: optional(Schema.Record({ key: Schema.String, value: ToolFields }))
}).pipe(
  Schema.filter(
    ({ command, args, env, cwd, url, headers }) =>
      (url === undefined ? !!command && !headers : !(command ?? args ?? env ?? cwd)) ||
      ownWords("needs either a command (with args, env and cwd) or a url (with headers)")
  )
)

const decode = decoder(
  Schema.Struct({ upstreams: Schema.Record({ key: Schema.String, value: Fields }) }),
  "The configuration"
)

export const checkUpstreams = (
  upstreams: Readonly<Record<string, UpstreamConfig>>
): Either.Either<ReadonlyArray<Upstream>, InvalidConfig> =>
  Either.gen(function* () {
    yield* decode({ upstreams })
    for (const name of Object.keys(upstreams)) yield* decoder(UpstreamName, "An upstream's name")(name)
    return Object.entries(upstreams).map(([name, upstream]) => ({ ...upstream, name }))
  }).pipe(Either.mapLeft(({ message }) => new InvalidConfig({ message })))

/** An approval holds within one deployment, so one that was given for `serve ./staging` is none for `serve ./live`. */
export const deploymentOf = (
  { name, url, command = "", args = [], cwd }: Upstream,
  owner: string,
  roots?: ReadonlyArray<string>
): string => {
  // The same relative path means another folder under another working directory.
  const placed = (word: string): string => (existsSync(resolve(cwd ?? "", word)) ? resolve(cwd ?? "", word) : word)
  const identity = canonicalJson([
    owner,
    url ?? [command, ...args].map(placed),
    cwd ? resolve(cwd) : null,
    ...(roots ? [roots] : [])
  ])
  // A slow hash, because an argument may be a password and this name is in the ledger for good.
  const digest = scryptSync(identity, "countersign.gateway", 12).toString("hex")
  return ["gateway", name ?? [], digest].flat().join("/")
}

/** An environment without what is Countersign's own, and without copies of its secrets under other names. */
export const withoutOurs = (environment: Variables): Variables => {
  const variables = Object.entries(environment)
  const secrets = variables
    .filter(
      ([name, value]) =>
        value && /^(DATABASE_(REPLICA_)?URL|PGPASSWORD|COUNTERSIGN_.*(SECRET|TOKEN|KEY).*)$/i.test(name)
    )
    .flatMap(([, value = ""]) => [value, URL.canParse(value) ? new URL(value).password : ""])
    // A short password such as `postgres` may be part of USER or PATH by chance.
    .filter((secret) => secret.length >= 12)
  const isSecret = (value = ""): boolean => secrets.some((secret) => value.includes(secret))
  return Object.fromEntries(
    variables.filter(([name, value]) => !/^(DATABASE_(REPLICA_)?URL$|PG|COUNTERSIGN_)/i.test(name) && !isSecret(value))
  )
}
