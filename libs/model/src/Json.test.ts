import { Either, FastCheck } from "effect"
import { expect, it } from "vitest"
import { canonicalJson, checkJson, fingerprint, type Json } from "./Json.js"
import { limits } from "./Limits.js"

const of = (value: unknown) => Either.getOrThrow(fingerprint(value))
const refusal = (value: unknown) => Either.getOrThrow(Either.flip(fingerprint(value)))
const nested = (levels: number): unknown => (levels === 0 ? 1 : [nested(levels - 1)])
const seeded = { seed: 8785, numRuns: 200 }

it("is the SHA-256 of the canonical text", () => {
  expect(of({})).toBe("sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a")
  expect(canonicalJson({ b: [1e21, -0], a: "é", 10: null, 9: true })).toBe('{"10":null,"9":true,"a":"é","b":[1e+21,0]}')
})

it.each([
  ["a Date", new Date(0)],
  ["a Map", new Map([["a", 1]])],
  ["a Set", new Set([1])],
  ["bytes", new Uint8Array(1)],
  ["NaN", NaN],
  ["Infinity", -Infinity],
  ["a bigint", 1n],
  ["a function", () => 1],
  ["a lone surrogate", "\ud800"],
  ["a symbol key", { [Symbol("amount")]: 1 }],
  ["an array that serializes as something else", Object.assign([1], { toJSON: () => 0 })]
])("refuses %s, and names the field", (_, value) => {
  expect(refusal({ order: [{ at: value }] }).field).toBe("value.order[0].at")
})

it("takes an undefined member as absent, but refuses a hole in an array", () => {
  expect(of({ a: 1, b: undefined })).toBe(of({ a: 1 }))
  expect(refusal([1, undefined]).field).toBe("value[1]")
})

it("counts a key named __proto__, or refuses it on the way to a schema", () => {
  const [one, two] = [1, 2].map((n) => JSON.parse(`{"__proto__":{"amount":${n}}}`) as unknown)
  expect(new Set([of(one), of(two), of({})]).size).toBe(3)
  expect(checkJson(one, { name: "input", refuseProtoKey: true })).toMatchObject({ left: { field: "input.__proto__" } })
})

it("stops at the nesting limit, which also ends a cycle", () => {
  const cycle: Array<unknown> = []
  cycle.push(cycle)
  expect(of(nested(limits.nesting))).toMatch(/^sha256:/)
  for (const value of [nested(limits.nesting + 1), cycle]) expect(refusal(value).message).toContain("64 levels")
})

it("measures the size limit in bytes of JSON", () => {
  expect(of("x".repeat(limits.payloadBytes - 2))).toMatch(/^sha256:/)
  for (const text of ["x".repeat(limits.payloadBytes - 1), "é".repeat(limits.payloadBytes / 2)]) {
    expect(refusal(text).message).toContain("8 MiB")
  }
})

it("ignores the order of keys at every level", () => {
  const reversed = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value
    if (Array.isArray(value)) return value.map(reversed)
    return Object.fromEntries(
      Object.entries(value)
        .map(([key, member]) => [key, reversed(member)])
        .reverse()
    )
  }
  FastCheck.assert(
    FastCheck.property(FastCheck.jsonValue(), (value) => of(reversed(value)) === of(value)),
    seeded
  )
})

it("loses nothing of a value, so different values never share a text", () => {
  const survives = (text: string) => {
    const value = JSON.parse(text) as Json
    expect(JSON.parse(canonicalJson(value))).toEqual(value)
  }
  FastCheck.assert(FastCheck.property(FastCheck.json(), survives), seeded)
})
