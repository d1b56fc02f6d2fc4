// From a database's URL to the configuration of its connections. No message quotes the URL, which holds a password.
import { errorText, Unavailable } from "@countersign/model"
import { Either, Redacted } from "effect"
import pg from "pg"
import { negotiating, ServerClient, type ServerConfig } from "./Client.js"
import { isTlsParameter, modeIn, type SslMode, waysOf } from "./Tls.js"

const escapeIt =
  "has a character in its password or user name that must be escaped. " +
  "Write # as %23, / as %2F, ? as %3F, @ as %40 and % as %25."

/** One of `#/?` ends the host. In a password it can leave a valid URL, of a host that is named like the user. */
const endsTooSoon = (url: string): boolean => {
  const [, authority = "", path = "", query = "", fragment] =
    /^[^/]*\/\/([^/?#]*)([^?#]*)([^#]*)(#.*)?/s.exec(url) ?? []
  if (fragment !== undefined && (fragment.includes("@") || /password=[^&]*$/.test(query))) return true
  // A database's name can hold an @, and so can a parameter's value.
  const inPath = authority.includes("@") ? /@.*\//.test(path) : path.includes("@")
  return authority.includes(":") && (inPath || /[?&][^=&]*@/.test(query))
}

interface Parts {
  /** Without the parameters of TLS, which `pg` would put before ours. */
  readonly connectionString: string
  readonly query: URLSearchParams
  readonly mode: SslMode | undefined
}

const partsOf = (given: string | Redacted.Redacted, subject: string): Parts => {
  const url = typeof given === "string" ? given : Redacted.value(given)
  // pg takes other text for a database name, and an empty string for localhost.
  if (!/^(postgres(ql)?|socket):/i.test(url))
    throw new Error(`${subject} must start with postgres:// or postgresql://.`)
  if (endsTooSoon(url)) throw new Error(`${subject} ${escapeIt}`)
  const [, base = "", search = ""] = /^([^?#]*)\??([^#]*)/s.exec(url) ?? []
  const others = search.split("&").filter((pair) => pair && !isTlsParameter(pair.split("=")[0] as string))
  const connectionString = others.length > 0 ? `${base}?${others.join("&")}` : base
  const query = new URLSearchParams(search)
  const { host } = Either.getOrThrowWith(
    Either.try(() => new pg.Client({ connectionString, ssl: true })),
    (error) =>
      new Error(
        error instanceof URIError || (error instanceof TypeError && /:.*:.*[/?].*@/s.test(url))
          ? `${subject} ${escapeIt}`
          : `${subject} is not valid. Its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE.`
      )
  )
  return { connectionString, query, mode: host.startsWith("/") ? "disable" : modeIn(query) }
}

const attempt = <A>(read: () => A): Either.Either<A, Unavailable> =>
  Either.try({ try: read, catch: (error) => new Unavailable({ reason: "Unreachable", message: errorText(error) }) })

/** The mode that is in force for a URL, in this environment. */
export const sslModeOf = (url: string | Redacted.Redacted): Either.Either<SslMode, Unavailable> =>
  attempt(() => partsOf(url, "The database URL").mode ?? "disable")

export const serverConfigOf = (
  url: string | Redacted.Redacted,
  subject: string
): Either.Either<ServerConfig, Unavailable> =>
  attempt(() => {
    const { connectionString, query, mode } = partsOf(url, subject)
    const [ssl, otherwise] = mode === undefined ? [] : waysOf(query, mode)
    return {
      Client: ServerClient,
      connectionString,
      connectionTimeoutMillis: 30_000,
      keepAlive: true,
      ssl,
      negotiation: ssl === undefined || otherwise === undefined ? undefined : negotiating(ssl, otherwise)
    }
  })
