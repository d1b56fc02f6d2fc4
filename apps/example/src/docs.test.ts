import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { brokenLinksIn, pagesIn } from "./manual.fixture.js"
import { fromRoot } from "./process.fixture.js"

const read = (path: string): string => readFileSync(fromRoot(path), "utf8")

// The block is optional here, so that a marker without one fails rather than goes unchecked.
const marked = /<!-- from: (\S+) -->(?:\s*```\w*\n([^]*?)^```)?/gm

const snippets = pagesIn(fromRoot("")).flatMap((page) =>
  Array.from(read(page).matchAll(marked), ([, source, code]) => ({ page, source: source!, code }))
)

const unindented = (text: string): string => text.replace(/^ +/gm, "")

it.each(snippets)("$page quotes $source verbatim", ({ source, code }) => {
  expect(code).toBeTruthy()
  expect(unindented(read(source))).toContain(unindented(code!))
})

it("has no link to a missing file or heading", () => {
  expect(brokenLinksIn(fromRoot(""))).toEqual([])
})
