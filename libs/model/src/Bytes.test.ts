import { expect, it } from "vitest"
import { nestsFarTooDeep } from "./Bytes.js"

const nested = (levels: number, inner: unknown = 1): unknown =>
  levels === 0 ? inner : { a: nested(levels - 1, inner) }

it.each([
  ["a value at the limit, in a request", nested(64 + 4), false],
  ["siblings", Array(500).fill([{}]), false],
  ["brackets in a string, after a quote", [`"${"[".repeat(500)}`], false],
  ["depth after a string that ends in a backslash", ["\\", nested(500)], true],
  ["depth after closing brackets in a string", ["]".repeat(500), nested(500)], true]
])("judges the nesting of %s", (_, value, expected) => {
  expect(nestsFarTooDeep(Buffer.from(JSON.stringify(value)))).toBe(expected)
})
