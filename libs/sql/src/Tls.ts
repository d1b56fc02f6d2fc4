// libpq's TLS settings. `pg` gives `sslmode` meanings of its own, and reads none of the other PGSSL variables.
import { existsSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { type ConnectionOptions, createSecureContext, type SecureVersion } from "node:tls"
import { errorText } from "@countersign/model"

const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const
export type SslMode = (typeof modes)[number]

export type Way = ConnectionOptions | false

/** Each parameter, with the variable that stands in for it. */
const variables = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslcrl: "PGSSLCRL",
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  sslpassword: undefined,
  ssl: undefined
} as const

type Parameter = keyof typeof variables

export const isTlsParameter = (name: string): boolean => Object.hasOwn(variables, name)

const setting = (query: URLSearchParams, name: Parameter): string | undefined =>
  query.getAll(name).at(-1) || (variables[name] && process.env[variables[name]]) || undefined

/** What `pg` takes for a mode, and libpq does not. */
const pgModes: Readonly<Record<string, SslMode>> = {
  true: "verify-full",
  1: "verify-full",
  0: "disable",
  false: "disable",
  "no-verify": "require"
}

/** Undefined where nothing asks for TLS or forbids it. It throws for a mode that makes no sense. */
export const modeIn = (query: URLSearchParams): SslMode | undefined => {
  const bySystem = setting(query, "sslrootcert") === "system"
  const namesFile = ["sslrootcert", "sslcert", "sslkey"].some((name) => query.get(name))
  const word = query.getAll("sslmode").at(-1) || setting(query, "ssl") || setting(query, "sslmode")
  if (word === undefined) return bySystem || namesFile ? "verify-full" : undefined
  const mode = modes.find((each) => each === word) ?? (Object.hasOwn(pgModes, word) ? pgModes[word] : undefined)
  if (mode === undefined) throw new Error(`sslmode must be one of ${modes.join(", ")}.`)
  if (bySystem && mode !== "verify-full") throw new Error("sslrootcert=system needs sslmode=verify-full.")
  return mode
}

/** It is read for each connection, so that a renewed certificate is used. While it cannot be, its last contents do. */
const reading = (name: string, path: string): (() => string) => {
  let last: string | undefined
  const read = (): string => {
    try {
      return (last = readFileSync(path, "utf8"))
    } catch (error) {
      if (last === undefined) throw new Error(`Cannot read ${name}: ${errorText(error)}.`, { cause: error })
      return last
    }
  }
  if (!read().includes("-----BEGIN ")) throw new Error(`${name} must be a PEM file, and ${path} is not.`)
  return read
}

const secure = (query: URLSearchParams, mode: SslMode): ConnectionOptions => {
  const file = (name: Parameter, usual: string): (() => string) | undefined => {
    const fallback = join(homedir(), ".postgresql", usual)
    const path = setting(query, name) ?? (existsSync(fallback) ? fallback : undefined)
    return path === undefined ? undefined : reading(name, path)
  }
  const { SSL_CERT_FILE } = process.env
  const bySystem = setting(query, "sslrootcert") === "system"
  const ca = bySystem ? SSL_CERT_FILE && reading("SSL_CERT_FILE", SSL_CERT_FILE) : file("sslrootcert", "root.crt")
  const cert = file("sslcert", "postgresql.crt")
  const key = cert && file("sslkey", "postgresql.key")
  if (cert && !key) throw new Error("sslcert needs sslkey.")

  // Given a root, every mode checks the chain. A public CA signs for anyone, so without a root the name always counts.
  const options: ConnectionOptions = {
    rejectUnauthorized: Boolean(ca) || mode.startsWith("verify"),
    ...(ca && mode !== "verify-full" && { checkServerIdentity: () => undefined }),
    passphrase: setting(query, "sslpassword"),
    minVersion: setting(query, "ssl_min_protocol_version") as SecureVersion | undefined
  }
  for (const [name, get] of Object.entries({ ca, cert, key, crl: ca && file("sslcrl", "root.crl") })) {
    if (get) Object.defineProperty(options, name, { get, enumerable: true, configurable: true })
  }
  try {
    createSecureContext(options)
  } catch (error) {
    throw new Error(`Check sslcert, sslkey, sslpassword and the other TLS settings: ${errorText(error)}.`, {
      cause: error
    })
  }
  return options
}

/** The ways to connect, in the order in which they are tried. It throws for settings that cannot work. */
export const waysOf = (query: URLSearchParams, mode: SslMode): ReadonlyArray<Way> => {
  if (mode === "disable") return [false]
  const tls = secure(query, mode)
  return mode === "allow" ? [false, tls] : mode === "prefer" ? [tls, false] : [tls]
}
