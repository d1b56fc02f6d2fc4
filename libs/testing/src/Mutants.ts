// Seeded damage to valid input, which gets further into a parser than noise would.
import { FastCheck as fc, Predicate } from "effect"

const seed = Number(process.env.FUZZ_SEED ?? 20_261_226)
const scale = Number(process.env.FUZZ_SCALE ?? 1)

const hostile: fc.Arbitrary<unknown> = fc.oneof(
  fc.constantFrom<unknown>(
    ...[undefined, null, true, 0, -1, 0.5, 2 ** 31, 2 ** 53, 1e308, [], [[]], [null], {}],
    ...["", " ", "\0", "\ud800", "'; --", "%_\\", "x".repeat(5000), "9".repeat(30), "__proto__", "constructor"],
    ...["0000-01-01T00:00:00Z", "2026-02-30", "9999-12-31T23:59:59-23:59", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
    JSON.parse('{"__proto__":{"a":1},"toString":1}'),
    JSON.parse("[".repeat(300) + "]".repeat(300))
  ),
  fc.jsonValue({ maxDepth: 2 })
)

const pathsIn = (value: unknown): Array<Array<string>> => [
  [],
  ...(Predicate.isObject(value)
    ? Object.entries(value).flatMap(([key, inner]) => pathsIn(inner).map((path) => [key, ...path]))
    : [])
]

const replaced = (value: unknown, [key, ...rest]: ReadonlyArray<string>, next: unknown): unknown => {
  if (key === undefined) return next
  const inner = replaced((value as Record<string, unknown>)[key], rest, next)
  return Array.isArray(value) ? value.with(Number(key), inner) : { ...(value as object), [key]: inner }
}

/** Copies of a JSON value, each with one part replaced or removed. */
export const mutantValues = (valid: unknown, count: number): Array<unknown> =>
  fc
    .sample(fc.tuple(fc.constantFrom(...pathsIn(valid)), hostile), { seed, numRuns: count * scale })
    .map(([path, next]) => replaced(valid, path, next))

/** Copies of some bytes, each with a stretch replaced, cut out or cut off. */
export const mutantBytes = (valid: string | Buffer, count: number): Array<Buffer> => {
  const bytes = Buffer.from(valid)
  const edit = fc.tuple(
    fc.noBias(fc.nat(bytes.length)),
    fc.constantFrom(0, 1, 1, 4, bytes.length),
    fc.uint8Array({ maxLength: 4 })
  )
  return fc
    .sample(edit, { seed, numRuns: count * scale })
    .map(([at, cut, added]) => Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)]))
}

/** Both kinds, as bytes. */
export const mutantJson = (valid: unknown, count: number): Array<Buffer> => [
  ...mutantValues(valid, count).map((value) => Buffer.from(JSON.stringify(value) ?? "")),
  ...mutantBytes(JSON.stringify(valid), Math.ceil(count / 3))
]
