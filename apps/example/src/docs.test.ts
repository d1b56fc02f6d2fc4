import { existsSync, readdirSync, readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { fromRoot } from "./process.fixture.js"

const read = (path: string): string => readFileSync(fromRoot(path), "utf8")

const pages = ["README.md", ...readdirSync(fromRoot("docs")).map((name) => `docs/${name}`)].filter(
  (page) => page.endsWith(".md") && existsSync(fromRoot(page))
)

// The block is optional here, so that a marker without one fails rather than goes unchecked.
const marked = /<!-- from: (\S+) -->(?:\s*```\w*\n([^]*?)^```)?/gm

const snippets = pages.flatMap((page) =>
  Array.from(read(page).matchAll(marked), ([, source, code]) => ({ page, source: source!, code }))
)

const unindented = (text: string): string => text.replace(/^ +/gm, "")

it.each(snippets)("$page quotes $source verbatim", ({ source, code }) => {
  expect(code).toBeTruthy()
  expect(unindented(read(source))).toContain(unindented(code!))
})
