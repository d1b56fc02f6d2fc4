import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { envelope, only, reasonOf, secret } from "./Envelopes.fixture.js"
import { canonical, sign, verify } from "./Signature.js"
import { readJson } from "./StrictJson.js"
import { type Unsigned, validate } from "./Validate.js"
import { classify, parseUntrusted, serialize } from "./Wire.js"

const wire = serialize(envelope(1))
const withMember = (member: string) => `${wire.slice(0, -1)},${member}}`
const nested = (levels: number) => withMember(`"extra":${"[".repeat(levels)}${"]".repeat(levels)}`)
const mebibyte = 1024 * 1024

describe("reading", () => {
  it("trusts nothing, however well it is signed", () => {
    expect(parseUntrusted(wire)).toEqual(Either.right({ envelope: envelope(1), trust: "untrusted" }))
    expect(classify(wire)).toBe("untrusted")
  })

  it("keeps 64-bit integers exact", () => {
    for (const sequence of [2n ** 53n + 1n, 2n ** 64n - 1n]) {
      const sent = envelope(sequence, { leaseGeneration: 2n ** 63n - 1n })
      expect(Either.getOrThrow(parseUntrusted(serialize(sent))).envelope).toEqual(sent)
    }
  })

  it("escapes as Go does", () => {
    expect(serialize(envelope(1, { body: "<&>\u2028\u2029\n" }))).toContain(
      String.raw`"\u003c\u0026\u003e\u2028\u2029\n"`
    )
  })

  it.each<[string, string | Uint8Array]>([
    ["a repeated key", withMember(`"body":"other"`)],
    ["a repeated key in another spelling", withMember(String.raw`"b\u006fdy":"other"`)],
    ["a repeated key that is null", withMember(`"body":null`)],
    ["a second scope", withMember(`"scope":{}`)],
    ["a repeated key in the scope", wire.replace(`"exclusive":true`, `"exclusive":false,"exclusive":true`)],
    ["a key in upper case", wire.replace(`"body"`, `"BODY"`)],
    ["a case variant beside the key", withMember(`"Body":"other"`)],
    ["a case variant in the scope", wire.replace(`"exclusive"`, `"Exclusive"`)],
    ["a long s", wire.replace(`"scope"`, `"\u017fcope"`)],
    ["a Kelvin sign", wire.replace(`"kind"`, `"\u212aind"`)],
    ["an escaped lone surrogate", wire.replace("Keep", String.raw`\uD83D`)],
    ["a raw lone surrogate", wire.replace("Keep", "\udc00")],
    ["invalid UTF-8", Buffer.from(wire.replace("Keep", "\xff"), "latin1")],
    ["a byte order mark", Buffer.from(`\ufeff${wire}`)],
    ["a raw line feed in a string", wire.replace("Keep", "\n")],
    ["a null package", wire.replace(`"billing"`, "null")],
    ["null", "null"],
    ["negative zero", wire.replace(`"lease_generation":3`, `"lease_generation":-0`)],
    ["a sequence of 2^64", wire.replace(`"seq":1`, `"seq":${2n ** 64n}`)],
    ["a generation of 2^63", wire.replace(`"lease_generation":3`, `"lease_generation":${2n ** 63n}`)],
    ["65 levels", nested(64)],
    ["one byte over 1 MiB", wire.padEnd(mebibyte + 1)],
    ["over 1 MiB in fewer characters", withMember(`"extra":"${"é".repeat(mebibyte / 2)}"`)]
  ])("refuses %s", (_, raw) => {
    expect(reasonOf(parseUntrusted(raw))).toBe("NotControl")
  })

  it("accepts what is just within the limits", () => {
    const escapes = serialize(envelope(1, { body: "\n".repeat(500_000) }))
    for (const raw of [nested(63), wire.padEnd(mebibyte), escapes, wire.replace("Keep", String.raw`\ud83d\ude00`)]) {
      expect(reasonOf(parseUntrusted(raw))).toBe("accepted")
    }
  })

  it("says where the fault is without quoting the text", () => {
    expect(Either.getOrThrow(Either.flip(parseUntrusted(`{"body":hunter2}`))).message).toBe(
      "The JSON has no value where one is due at character 9."
    )
  })

  it("lets the keys of a map differ only by case", () => {
    expect(Either.getOrThrow(readJson(`{"a":1,"A":1.0}`))).toStrictEqual(new Map(Object.entries({ a: 1n, A: 1 })))
  })
})

describe("signing and verifying", () => {
  it.each<[string, Partial<Unsigned>]>([
    ["another version", { version: "2" }],
    ["a line feed in the nonce", { nonce: "a\nb" }],
    ["a C1 control in the issuer session", { issuerSession: "desk\u0085" }],
    ["an id of 513 bytes", { id: `a${"é".repeat(256)}` }],
    ["a lone surrogate in the task", { targetTask: "\ud800" }],
    ["a lone surrogate in the body", { body: "\ud800" }],
    ["a lone surrogate in the note", { scope: { ...only(), note: "\ud800" } }],
    ["an empty package", { scope: only("") }],
    ["NUL in a package", { scope: only("a\0") }],
    ["an allowlist of one byte over 32 KiB", { scope: only("a".repeat(32 * 1024 - 3)) }],
    ["an allowlist that its escapes take over 32 KiB", { scope: only("<".repeat(6000)) }],
    ["a body that its escapes take over 1 MiB", { body: "<".repeat(180_000) }],
    ["a sequence of 2^64", { sequence: 2n ** 64n }],
    ["a negative sequence", { sequence: -1n }]
  ])("both refuse %s", (_, changes) => {
    expect(reasonOf(sign(secret, envelope(1, changes)))).toBe("NotControl")
    expect(verify(secret, envelope(1, changes))).toBe(false)
  })

  it("accepts an envelope at every limit at once", () => {
    const large = { id: "é".repeat(256), scope: only("a".repeat(32 * 1024 - 4)) }
    const room = mebibyte - Buffer.byteLength(serialize(envelope(1, { ...large, body: "" })))
    expect(reasonOf(validate(envelope(1, { ...large, body: "a".repeat(room) })))).toBe("accepted")
    expect(reasonOf(validate(envelope(1, { ...large, body: "a".repeat(room + 1) })))).toBe("NotControl")
  })

  it("refuses the second envelope that a signature over a line feed fits", () => {
    const signed = envelope(1, { issuerRole: "guest", issuerSession: "x\nissuer_role=auditor\nissuer_session=desk" })
    const nonce = "nonce-1\nissuer_role=guest\nissuer_session=x"
    const resplit = { ...signed, nonce, issuerRole: "auditor", issuerSession: "desk" }
    expect(canonical(resplit)).toBe(canonical(signed))
    expect(verify(secret, resplit)).toBe(false)
  })

  it("signs with the first secret and verifies with any", () => {
    const signed = Either.getOrThrow(sign(["new", "old"], envelope(1)))
    const verdicts = [["new"], ["old", "new"], ["new", "old"], ["old"], [], ""].map((each) => verify(each, signed))
    expect(verdicts).toEqual([true, true, true, false, false, false])
    expect(reasonOf(sign(["new", ""], envelope(1)))).toBe("MissingSecret")
  })
})
