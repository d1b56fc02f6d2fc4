import { expect, it } from "vitest"
import { inert } from "./Inert.js"

it("shows the characters that a terminal would obey or hide", () => {
  expect(inert("a\u001b[2J\r\n\u009b\u202e\u200b\u2028\ud800\u{e0041}")).toBe(
    String.raw`a\u{1b}[2J\u{d}\u{a}\u{9b}\u{202e}\u{200b}\u{2028}\u{d800}\u{e0041}`
  )
})

it("leaves other text alone", () => {
  const text = `=1+1 "é" 東京 😀 <script>`
  expect(inert(text)).toBe(text)
})
