import { expect, it } from "vitest"
import { linesOf } from "./Lines.js"

it("tells apart values that would print alike", () => {
  const { lines, whole } = linesOf({ a: "1", b: 1, c: [null, "null"], d: {}, e: { 0: [] } }, 1000)
  expect(whole).toBe(true)
  expect(lines.map(({ depth, label, kind, text }) => [depth, label, kind, text])).toEqual([
    [0, "a", "string", "1"],
    [0, "b", "literal", "1"],
    [0, "c", "group", ""],
    [1, 0, "literal", "null"],
    [1, 1, "string", "null"],
    [0, "d", "literal", "{}"],
    [0, "e", "group", ""],
    [1, "0", "literal", "[]"]
  ])
})

it("stops at its budget, says so, and cuts no character in half", () => {
  expect(linesOf("😀".repeat(100), 55)).toMatchObject({ lines: [{ text: "😀😀", cut: true }], whole: false })
  const { lines, whole } = linesOf(Array(100_000).fill(0), 1000)
  expect([lines.length < 30, whole]).toEqual([true, false])
})
