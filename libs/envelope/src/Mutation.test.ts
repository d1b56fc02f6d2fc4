import { Effect, Either, FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import type { Envelope } from "./Envelope.js"
import { envelope, open } from "./Envelopes.fixture.js"
import { memoryStores } from "./MemoryStores.js"
import { parseUntrusted, serialize } from "./Wire.js"

const runs = { seed: 20_261_225, numRuns: 300 }

// The characters that mean something in the canonical form or in JSON, and few others, so that collisions are likely.
const marks = ["a", "n", "1", "\\", ",", ";", "=", '"', "<", "é", "😀", "\ufffd", ";pkgs=", ";note="]
const textOf = (units: Array<string>, minLength: number) =>
  fc.array(fc.constantFrom(...units), { minLength, maxLength: 4 }).map((parts) => parts.join(""))
const header = textOf(marks, 1)
const free = textOf([...marks, "\n"], 1)
const any = textOf([...marks, "\n", "\ud800", "\0"], 0)
const scopes = (text: fc.Arbitrary<string>) =>
  fc.option(fc.record({ packageAllowlist: fc.array(text, { maxLength: 3 }), exclusive: fc.boolean(), note: text }))

const valid = fc
  .tuple(
    fc.bigInt(1n, 2n ** 64n - 1n).chain((large) => fc.constantFrom(large, (large % 1000n) + 1n)),
    fc.record({ id: header, nonce: header, issuerSession: header, body: free, scope: scopes(free) })
  )
  .map(([sequence, fields]) => envelope(sequence, { ...fields, issuedAt: 1n, expiresAt: 2n ** 40n }))

type Mutation = (original: Envelope) => Uint8Array
const written = (changed: Envelope) => Buffer.from(serialize(changed))

const text = fc.constantFrom("version", "id", "nonce", "issuerRole", "issuerSession", "body", "signature")
const integer = fc.constantFrom("sequence", "leaseGeneration", "issuedAt", "expiresAt")
const relist = fc.constantFrom<(names: ReadonlyArray<string>) => ReadonlyArray<string>>(
  (names) => [names.join(",")],
  (names) => names.flatMap((name) => name.split(",")),
  (names) => names.map((name) => name.replaceAll("\n", "\\n")),
  (names) => names.toReversed(),
  (names) => names.slice(1),
  (names) => [...names, ""]
)
const member = fc.constantFrom(`"body":"a",`, `"BODY":"a",`, `"scope":{},`, `"seq":1,`, `"extra":1,`, " ")

const ofFields: fc.Arbitrary<Mutation> = fc.oneof(
  fc.tuple(text, any).map(
    ([field, value]) =>
      (e: Envelope) =>
        written({ ...e, [field]: value })
  ),
  fc.tuple(integer, fc.bigInt(-2n, 2n)).map(
    ([field, by]) =>
      (e: Envelope) =>
        written({ ...e, [field]: e[field] + by })
  ),
  scopes(any).map((scope) => (e: Envelope) => written({ ...e, scope })),
  relist.map(
    (change) => (e: Envelope) =>
      written({ ...e, scope: e.scope && { ...e.scope, packageAllowlist: change(e.scope.packageAllowlist) } })
  ),
  member.map((added) => (e: Envelope) => Buffer.from(`{${added}${serialize(e).slice(1)}`))
)

const ofBytes: fc.Arbitrary<Mutation> = fc
  .tuple(
    fc.noBias(fc.nat()),
    fc.nat(2),
    fc.oneof(
      fc.uint8Array({ maxLength: 2 }),
      any.map((added) => Buffer.from(added))
    )
  )
  .map(([place, removed, added]) => (e) => {
    const bytes = written(e)
    const at = place % bytes.length
    return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)])
  })

const mutation = fc.oneof(ofFields, ofBytes)

const applies = (raw: Uint8Array) =>
  open().pipe(
    Effect.flatMap((session) => session.receiveJson(raw)),
    Effect.provide(memoryStores),
    Effect.runSync
  ).status === "applied"

/** As the native parser sees it, so that the code under test is not its own judge. */
const content = (raw: Uint8Array) => {
  const { sig: _sig, extra: _extra, scope, ...fields } = JSON.parse(Buffer.from(raw).toString())
  return { ...fields, scope: scope && [scope.package_allowlist ?? [], scope.exclusive ?? false, scope.note ?? ""] }
}

it("applies no mutant whose signed content has changed", () => {
  const seen = { applied: 0, refused: 0 }
  fc.assert(
    fc.property(valid, mutation, (original, mutate) => {
      expect(applies(written(original))).toBe(true)
      const mutant = mutate(original)
      if (!applies(mutant)) return void seen.refused++
      seen.applied++
      expect(content(mutant)).toEqual(content(written(original)))
      expect(Either.getOrThrow(parseUntrusted(mutant)).envelope.sequence).toBe(original.sequence)
    }),
    runs
  )
  expect(seen.applied).toBeGreaterThan(runs.numRuns * 0.02)
  expect(seen.refused).toBeGreaterThan(runs.numRuns * 0.7)
})

it("reads the same on the fast path as in the full reader", () => {
  const read = (raw: Uint8Array) => Either.getOrNull(parseUntrusted(raw))
  fc.assert(
    fc.property(valid, mutation, (original, mutate) => {
      const mutant = mutate(original)
      expect(read(mutant)).toEqual(read(Buffer.concat([Buffer.from(" "), mutant])))
    }),
    runs
  )
})
