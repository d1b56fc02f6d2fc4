import { existsSync, readdirSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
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

const prose = (page: string): string => read(page).replace(/```[^]*?```/g, "")

const anchorsOf = (page: string): ReadonlyArray<string> =>
  Array.from(prose(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-")
  )

it("has no link to a missing file or heading", () => {
  const broken = [...pages, "CONTRIBUTING.md"].flatMap((page) =>
    Array.from(prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)).flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page
      return existsSync(fromRoot(target)) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page} ${link}`
    })
  )
  expect(broken).toEqual([])
})
