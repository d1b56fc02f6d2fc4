import { type Authentication, type JwtOptions, JwtShape, type OpenIdOptions, OpenIdShape } from "@countersign/access"
import { Identifier, ownWords, DurationUpTo } from "@countersign/model"
import { type Duration, Layer, Schema } from "effect"
import type { ToolServices } from "./Services.js"

/** How `/v1` and `/mcp` are served. */
export interface ServeConfig {
  /** The default is `127.0.0.1`. */
  readonly host?: string | undefined
  /** The default is 7420. With 0, the system picks one. */
  readonly port?: number | undefined
  /** Names by which clients reach the server, without ports. Loopback names and `host` are always allowed. */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
  /** Origins of pages on other sites that may call it, such as `https://admin.example.com`. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined
  /** Accept this issuer's JWTs beside Countersign's own tokens. */
  readonly jwt?: JwtOptions | undefined
  /** Let people sign in to the console at this provider. It needs `publicUrl`. */
  readonly openId?: OpenIdOptions | undefined
  /** The host's own sign-in, in place of tokens and JWTs. */
  readonly authentication?: Layer.Layer<Authentication, unknown, ToolServices> | undefined
  /** For each principal, in each process. The default is 600. */
  readonly requestsPerMinute?: number | undefined
  /** For each address, in each process. Past it, refusals are slowed. The default is 30. */
  readonly failedSignInsPerMinute?: number | undefined
  /** How many requests one principal may have waiting. The default is 100. */
  readonly pendingApprovals?: number | undefined
  /** How long a held call waits for its decision. The default is not at all. */
  readonly approvalWait?: Duration.DurationInput | undefined
}

export const serveDefaults = {
  host: "127.0.0.1",
  port: 7420,
  requestsPerMinute: 600,
  failedSignInsPerMinute: 30,
  pendingApprovals: 100
} as const

const whole = (least: number, most: number): Schema.Schema<number> =>
  Schema.Number.pipe(
    Schema.filter(
      (n) =>
        (Number.isInteger(n) && n >= least && n <= most) || ownWords(`must be a whole number from ${least} to ${most}`)
    )
  )

export const Port: Schema.Schema<number> = whole(0, 65_535)

const Hostname = Schema.String.pipe(
  Schema.filter(
    (name) =>
      /^([\w.-]+|\[[\da-f:.]+\])$/i.test(name) || ownWords("must be a host name, with no scheme, port or wildcard")
  )
)

const Origin = Schema.String.pipe(
  Schema.filter(
    (text) =>
      URL.parse(text)?.origin === text || ownWords("must be an origin such as https://admin.example.com, with no path")
  )
)

export const ServeShape: Schema.Schema.AnyNoContext = Schema.Struct({
  host: Schema.optional(Identifier),
  port: Schema.optional(Port),
  allowedHosts: Schema.optional(Schema.Array(Hostname)),
  allowedOrigins: Schema.optional(Schema.Array(Origin)),
  jwt: Schema.optional(JwtShape),
  openId: Schema.optional(OpenIdShape),
  authentication: Schema.optional(Schema.declare(Layer.isLayer, { description: "a Layer" })),
  requestsPerMinute: Schema.optional(whole(1, 1e9)),
  failedSignInsPerMinute: Schema.optional(whole(1, 1e9)),
  pendingApprovals: Schema.optional(whole(1, 1e9)),
  approvalWait: Schema.optional(DurationUpTo("1 hour"))
}).pipe(
  Schema.filter(
    ({ jwt, openId, authentication }) =>
      !(jwt || openId) ||
      !authentication ||
      ownWords(`has both ${jwt ? "jwt" : "openId"} and authentication, which replaces it. Keep one`)
  )
)
