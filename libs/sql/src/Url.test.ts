import { Either } from "effect"
import pg from "pg"
import { afterEach, expect, it, vi } from "vitest"
import { serverConfigOf, sslModeOf } from "./Url.js"

afterEach(() => void vi.unstubAllEnvs())

const read = (url: string) => serverConfigOf(url, "The URL")
const refusal = (url: string) => Either.getOrThrow(Either.flip(read(url))).message

it.each([
  "top#secret",
  "123#secret",
  "top/secret",
  "123/secret",
  "top?secret",
  "123?secret",
  "t@p#secret",
  "t@p/secret",
  "top%absecret",
  "#secret"
])("says to escape the password %s, and does not show it", (password) => {
  const message = refusal(`postgres://app:${password}@127.0.0.1:5432/ledger?sslmode=require`)
  expect(message).toContain("%23")
  expect(message).not.toContain("secret")
  const escaped = Either.getOrThrow(read(`postgres://app:${encodeURIComponent(password)}@127.0.0.1/ledger`))
  expect(new pg.Client(escaped).password).toBe(password)
})

it.each([
  "postgres://app:p@ss@db/ledger",
  "postgres://app:100%sure@db/ledger",
  "postgres://app:pw@db:5432/led@ger",
  "postgres://db:5432/ledger?user=app@corp&password=a/b",
  "postgres://app:pw@/ledger?host=/run/postgresql",
  "postgres://app@[::1]:5432/ledger",
  "socket:/run/postgresql?db=ledger"
])("reads %s as pg does", (url) => {
  const facts = ({ user, password, host, port, database }: pg.Client) => ({ user, password, host, port, database })
  expect(facts(new pg.Client(Either.getOrThrow(read(url))))).toEqual(facts(new pg.Client(url)))
})

it.each([
  ["postgres://db/l?password=top#secret", "%23"],
  ["postgres://app:secret@db:port/l", "is not valid"],
  ["postgres://db/l?sslmode=required", "must be one of"],
  ["postgres://db/l?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"],
  ["postgres://db/l?sslmode=require&sslrootcert=/no/such/file", "Cannot read sslrootcert"],
  ["postgres://db/l?sslrootcert=package.json", "must be a PEM file"]
])("refuses %s", (url, why) => expect(refusal(url)).toContain(why))

it.each([
  ["", "", "disable"],
  ["", "require", "require"],
  ["sslmode=allow", "require", "allow"],
  ["ssl=true", "disable", "verify-full"],
  ["sslmode=no-verify", "", "require"],
  ["sslrootcert=system", "", "verify-full"],
  ["sslrootcert=ca.crt", "", "verify-full"],
  ["host=/run/postgresql", "require", "disable"]
])("takes ?%s with PGSSLMODE=%s for %s", (query, variable, mode) => {
  vi.stubEnv("PGSSLMODE", variable)
  expect(sslModeOf(`postgres://db/ledger?${query}`)).toEqual(Either.right(mode))
})
