// Each case is put to psql too, so that the modes mean what libpq's do and not what we think they do.
import { execFileSync, spawnSync } from "node:child_process"
import { chmodSync, chownSync, copyFileSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { examine } from "@countersign/runtime"
import { findPostgres, scratchFolder, type Server, sqlOn, startPostgres, throughProxy } from "@countersign/testing"
import { Effect } from "effect"
import { afterAll, afterEach, beforeAll, expect, it, vi } from "vitest"
import { Database } from "./Database.js"

const bin = findPostgres() as string
const folder = scratchFolder()
const encrypted = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
let server: Server

const openssl = (line: string) => execFileSync("openssl", line.split(" "), { cwd: folder, stdio: "pipe" })
const issue = (name: string, subject: string, more = "") =>
  openssl(
    `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt -subj /CN=${subject}${more}`
  )

const setTls = async (ssl: "on" | "off") => {
  await sqlOn(server.url, `alter system set ssl = ${ssl}`)
  await sqlOn(server.url, "select pg_reload_conf()")
  await vi.waitUntil(async () => (await sqlOn(server.url, "show ssl"))[0].ssl === ssl, { timeout: 20_000 })
}

beforeAll(async () => {
  const signed = " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false"
  issue("ca", "Private")
  issue("other", "Other")
  issue("server", "db", `${signed} -addext subjectAltName=DNS:localhost`)
  issue("client", "certified", signed)
  openssl("pkey -in client.key -out locked.key -aes256 -passout pass:sesame")
  writeFileSync(join(folder, "index"), "")
  writeFileSync(
    join(folder, "ca.cnf"),
    "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1\n"
  )
  for (const step of ["-revoke server.crt", "-gencrl -out revoked.crl"])
    openssl(`ca -config ca.cnf -cert ca.crt -keyfile ca.key ${step}`)

  server = await startPostgres(bin)
  const [{ data_directory: data }] = await sqlOn(server.url, "show data_directory")
  for (const name of ["server.crt", "server.key", "ca.crt"]) {
    copyFileSync(join(folder, name), join(data, name))
    chownSync(join(data, name), statSync(data).uid, statSync(data).gid)
    chmodSync(join(data, name), 0o600)
  }
  const rules = [
    "host all postgres,either all trust",
    "hostssl all secure all trust",
    "hostnossl all plain all trust",
    "hostssl all certified all cert"
  ]
  writeFileSync(join(data, "pg_hba.conf"), rules.join("\n"))
  await sqlOn(
    server.url,
    ["either", "secure", "plain", "certified"].map((role) => `create role ${role} login`).join(";")
  )
  await sqlOn(server.url, "alter system set ssl_ca_file = 'ca.crt'")
  await setTls("on")
})
afterAll(() => server.stop())
afterEach(() => void vi.unstubAllEnvs())

const inFolder = (text: string) => text.replace(/\w+\.(crt|key|crl)/g, (name) => join(folder, name))
const urlOf = (who: string, query: string) =>
  `postgres://${who}:${new URL(server.url).port}/postgres?${inFolder(query)}`

const ours = (databaseUrl: string) =>
  Effect.flatMap(Database, ({ one }) => one<{ ssl: boolean }>(encrypted)).pipe(
    Effect.provide(Database.layer({ databaseUrl })),
    Effect.match({ onSuccess: ({ ssl }) => (ssl ? "TLS" : "plain"), onFailure: ({ message }) => message }),
    Effect.runPromise
  )

const expectBoth = async (url: string, expected: string) => {
  expect(await ours(url)).toContain(expected)
  const { stdout, status } = spawnSync(join(bin, "psql"), ["-XAtwc", encrypted, url], { encoding: "utf8" })
  expect(status !== 0 ? "refused" : stdout.trim() === "t" ? "TLS" : "plain").toBe(
    /^(TLS|plain)$/.test(expected) ? expected : "refused"
  )
}

const [named, unnamed] = ["either@localhost", "either@127.0.0.1"]
const client = "sslmode=require&sslcert=client.crt&sslkey="

it.each([
  [named, "sslmode=disable", "plain"],
  ["secure@localhost", "sslmode=disable", "no encryption"],
  [named, "sslmode=allow", "plain"],
  ["secure@localhost", "sslmode=allow", "TLS"],
  [named, "sslmode=prefer", "TLS"],
  ["plain@localhost", "sslmode=prefer", "plain"],
  [named, "sslmode=prefer&sslrootcert=other.crt", "plain"],
  ["nobody@localhost", "sslmode=prefer", "SSL encryption; and without TLS: no pg_hba.conf entry"],
  [unnamed, "sslmode=require", "TLS"],
  ["plain@localhost", "sslmode=require", "no pg_hba.conf entry"],
  [unnamed, "sslmode=require&sslrootcert=ca.crt", "TLS"],
  [named, "sslmode=require&sslrootcert=other.crt", "certificate"],
  [unnamed, "sslmode=verify-ca&sslrootcert=ca.crt", "TLS"],
  [named, "sslmode=verify-ca&sslrootcert=other.crt", "certificate"],
  [named, "sslmode=verify-ca", "certificate"],
  [named, "sslmode=verify-full&sslrootcert=ca.crt", "TLS"],
  [unnamed, "sslmode=verify-full&sslrootcert=ca.crt", "does not match"],
  [named, "sslmode=verify-full&sslrootcert=ca.crt&sslcrl=revoked.crl", "revoked"],
  [named, "sslmode=verify-full", "sslrootcert"],
  ["certified@localhost", "sslmode=require", "client certificate"],
  ["certified@localhost", `${client}client.key`, "TLS"],
  ["certified@localhost", `${client}locked.key&sslpassword=sesame`, "TLS"],
  ["certified@localhost", `${client}locked.key&sslpassword=wrong`, "sslpassword"],
  ["certified@localhost", `${client}other.key`, "sslkey"]
])("%s with %s: %s", (who, query, expected) => expectBoth(urlOf(who, query), expected))

it("is told by doctor as it is", async () => {
  const tlsWith = async (query: string) => {
    vi.stubEnv("DATABASE_URL", urlOf(named, query))
    const findings = await Effect.runPromise(examine(undefined, 20_000))
    return findings.find(({ name, status }) => name === "tls" || status === "failed")?.message
  }
  expect(await tlsWith("sslmode=verify-full&sslrootcert=ca.crt")).toMatch(/^TLSv1.* are verified/)
  expect(await tlsWith("sslmode=prefer")).toMatch(/^TLSv1.*unverified/)
  expect(await tlsWith("sslmode=disable")).toMatch(/^None/)
  expect(await tlsWith("sslmode=verify-full")).toContain("sslrootcert")
})

it("takes the variables where the URL says nothing", async () => {
  const variables = {
    PGSSLMODE: "verify-full",
    PGSSLROOTCERT: "ca.crt",
    PGSSLCERT: "client.crt",
    PGSSLKEY: "client.key"
  }
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, inFolder(value))
  await expectBoth(urlOf("certified@localhost", ""), "TLS")
  await expectBoth(urlOf("certified@127.0.0.1", ""), "does not match")
  await expectBoth(urlOf("certified@127.0.0.1", "sslmode=verify-ca"), "TLS")
})

// psql 15 does not know `system`, and finds its home folder by other means.
it("trusts the system's CAs, or the root in the home folder", async () => {
  expect(await ours(urlOf(named, "sslrootcert=system"))).toContain("certificate")
  vi.stubEnv("SSL_CERT_FILE", inFolder("ca.crt"))
  expect(await ours(urlOf(named, "sslrootcert=system"))).toBe("TLS")
  expect(await ours(urlOf(unnamed, "sslrootcert=system"))).toContain("does not match")
  vi.stubEnv("HOME", folder)
  mkdirSync(join(folder, ".postgresql"))
  copyFileSync(inFolder("ca.crt"), join(folder, ".postgresql/root.crt"))
  expect(await ours(urlOf(named, "sslmode=verify-full"))).toBe("TLS")
})

it("reads a certificate again for each connection, and can ask about a slow statement over TLS", async () => {
  const root = inFolder("root.crt")
  copyFileSync(inFolder("ca.crt"), root)
  const databaseUrl = urlOf(named, "sslmode=verify-full&sslrootcert=root.crt")
  await Effect.gen(function* () {
    const { connectApart, query } = yield* Database
    rmSync(root)
    yield* query("select pg_sleep(1.5)")
    copyFileSync(inFolder("other.crt"), root)
    expect((yield* Effect.flip(connectApart)).message).toContain("certificate")
  }).pipe(Effect.scoped, Effect.provide(Database.layer({ databaseUrl, silenceTimeout: 400 })), Effect.runPromise)
})

it("notices a silent connection that is encrypted", async () => {
  const proxy = await throughProxy(urlOf(unnamed, "sslmode=prefer"))
  const error = await Effect.flatMap(Database, ({ query }) => (proxy.silence(), Effect.flip(query("select")))).pipe(
    Effect.provide(Database.layer({ databaseUrl: proxy.url, silenceTimeout: 600 })),
    Effect.runPromise
  )
  expect(error.message).toContain("Postgres is not at work on it")
})

it("goes without TLS, where the server has none, only if it is merely preferred", async () => {
  await setTls("off")
  await expectBoth(urlOf(named, "sslmode=prefer"), "plain")
  await expectBoth(urlOf(named, "sslmode=require"), "does not support SSL")
})
