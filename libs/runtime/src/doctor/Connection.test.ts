import { expect, it } from "vitest"
import { judgeTransport } from "./Connection.js"

it.each([
  ["192.0.2.1", null, {}, "warning", "is not encrypted. Add sslmode=verify-full"],
  ["192.0.2.1", "TLSv1.3", { rejectUnauthorized: false }, "warning", "certificate is not verified"],
  ["192.0.2.1", "TLSv1.3", { checkServerIdentity: () => undefined }, "warning", "name is not verified"],
  ["192.0.2.1", "TLSv1.3", {}, "ok", "are verified"],
  ["::ffff:127.0.0.1", "TLSv1.3", { rejectUnauthorized: false }, "ok", "unverified"],
  ["::1", null, {}, "ok", "within this machine"],
  [undefined, null, {}, "ok", "within this machine"]
])("judges a connection to %s with %s and %o", (address, protocol, options, status, words) =>
  expect(judgeTransport({ address, protocol, options })).toEqual({ status, message: expect.stringContaining(words) })
)
