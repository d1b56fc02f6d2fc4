import { expect, it } from "vitest"
import { messageOf } from "./Messages.js"

const lost = { code: "UNAVAILABLE", reason: "ConnectionLost", detail: "Repeat it only with the same idempotency key." }

it.each([
  [503, lost, true, /^The server lost its connection to the database\. It may have gone through/],
  [503, lost, false, /database\.$/],
  [504, null, true, /cannot be reached just now \(status 504\)\. It may have gone through/],
  [403, null, true, /turned this down \(status 403\)\.$/],
  [400, { field: "packages[2]", detail: "packages[2] is not a package." }, true, /^“Packages” is not a package\.$/],
  [400, { field: "leaseGeneration", detail: "leaseGeneration must be text." }, true, /^“Lease generation” must/],
  [403, { detail: "The request expired at 2031-05-06T07:08:09.123456Z." }, true, /^The request expired at [^TZ]+\.$/],
  [403, { reason: "MissingScope", detail: "This needs the scope a. A hint." }, true, /^Your sign-in.* a\. A hint\.$/],
  [403, { reason: "constructor", detail: "As it is." }, true, /^As it is\.$/]
])("words a %i with %j for a person", (status, problem, changes, expected) => {
  expect(messageOf(status, problem, changes)).toMatch(expected)
})
