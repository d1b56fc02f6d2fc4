import { expect, it } from "vitest"
import { judgeTransport } from "./Connection.js"

it.each([
  ["192.0.2.1", null, "prefer", "warning", "is not encrypted. Put sslmode=verify-full"],
  ["192.0.2.1", "TLSv1.3", "require", "warning", "sslmode=require does not verify"],
  ["192.0.2.1", "TLSv1.3", "verify-ca", "warning", "the server's name"],
  ["192.0.2.1", "TLSv1.3", "verify-full", "ok", "are verified"],
  ["::ffff:127.0.0.1", "TLSv1.3", "require", "ok", "unverified"],
  ["::1", null, "disable", "ok", "within this machine"],
  [undefined, null, "disable", "ok", "within this machine"]
])("judges a connection to %s with %s in the mode %s", (address, protocol, mode, status, words) =>
  expect(judgeTransport({ address, protocol, mode })).toEqual({ status, message: expect.stringContaining(words) })
)
