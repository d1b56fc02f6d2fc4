import { execFileSync } from "node:child_process"
import { Either, FastCheck as fc } from "effect"
import { parse } from "jsonc-parser"
import { describe, expect, it } from "vitest"
import { blockingLine, parseLine, plainLine } from "./HookLine.js"
import { type Members, parseSettings, setHooks } from "./SettingsFile.js"

const ours = (command: string) => ({ name: "ours", command })
const wanted = { Before: ours("a"), After: ours("b") }

const attempt = (text: string, hooks: Record<string, Members>) =>
  Either.flatMap(parseSettings("settings.json", text), (settings) =>
    setHooks(settings, ({ name }) => name === "ours", hooks)
  )
const set = (text: string, hooks: Record<string, Members>): string => {
  const [settings] = Either.getOrThrow(attempt(text, hooks))
  return (settings.hasByteOrderMark ? "\uFEFF" : "") + settings.text
}

it("writes in the file's own indentation and line ends, after its comments", () => {
  const text = '\uFEFF{\r\n\t"big": 12345678901234567890 // exact\r\n}'
  expect(set(text, { Before: { name: "ours" } }).split("\r\n")).toEqual([
    "\uFEFF{",
    '\t"big": 12345678901234567890, // exact',
    '\t"hooks": {',
    '\t\t"Before": [',
    "\t\t\t{",
    '\t\t\t\t"hooks": [',
    "\t\t\t\t\t{",
    '\t\t\t\t\t\t"name": "ours"',
    "\t\t\t\t\t}",
    "\t\t\t\t]",
    "\t\t\t}",
    "\t\t]",
    "\t}",
    "}"
  ])
})

it("keeps a changed hook in its position, and moves one that a matcher narrows", () => {
  const theirs = { command: "theirs" }
  const hooks = {
    Before: [{ hooks: [ours("old"), theirs] }, { hooks: [ours("again")] }],
    After: [{ matcher: "Bash", hooks: [theirs, ours("b")] }],
    Other: [{ hooks: [ours("c")] }]
  }
  expect(JSON.parse(set(JSON.stringify({ hooks }), wanted)).hooks).toEqual({
    Before: [{ hooks: [ours("a"), theirs] }],
    After: [{ matcher: "Bash", hooks: [theirs] }, { hooks: [ours("b")] }]
  })
})

it.each([
  ['{\n  "a": 1,\n}', "settings.json:3:1: this is not JSON (property name expected)"],
  ['{ "a": 1 } x', "settings.json:1:12: this is not JSON"],
  ["[]", "settings.json:1:1: the settings must be an object"],
  ['{ "hooks": null }', 'settings.json:1:12: "hooks" must be an object'],
  ['{ "hooks": { "Before": {} } }', 'settings.json:1:24: "Before" must be a list'],
  ['{ "hooks": {}, "hooks": {} }', 'settings.json:1:16: "hooks" is given twice'],
  ['{ "hooks": { "After": [], "After": [] } }', 'settings.json:1:27: "After" is given twice']
])("refuses %j", (text, message) => {
  expect(Either.getOrThrow(Either.flip(attempt(text, wanted))).message).toContain(message)
})

describe("with any space and comments between the tokens", () => {
  const gaps = fc.array(fc.constantFrom("", "", " ", "\n  ", "\r\n\t", " // a, ] }\n", "/* b, */"), { minLength: 7 })
  const layOut = (value: unknown, all: Array<string>): string => {
    let at = 0
    return JSON.stringify(value).replace(/"[^"]*"|\w+|./g, (token) => token + all[at++ % all.length])
  }
  const comments = (text: string) => text.match(/\/\/.*|\/\*.*?\*\//g) ?? []
  const theirs = { hooks: [{ command: "http://theirs" }] }

  it("uninstalling gives back every byte", () => {
    const values = fc.constantFrom({}, { a: [1] }, { hooks: { Before: [theirs], Stop: [theirs] }, z: null })
    fc.assert(
      fc.property(values, gaps, (value, all) => {
        const text = layOut(value, all)
        const installed = set(text, wanted)
        expect(parse(installed).hooks.Before.at(-1)).toEqual({ hooks: [ours("a")] })
        expect(set(installed, wanted)).toBe(installed)
        if (!/^\{\s+\}/.test(text)) expect(set(installed, {})).toBe(text)
      }),
      { seed: 1, numRuns: 300 }
    )
  })

  it("our hook is taken from among the user's, and their comments stay", () => {
    fc.assert(
      fc.property(fc.nat(2), gaps, (position, all) => {
        const hooks = ["x", "y"].toSpliced(position, 0, "OURS")
        const text = layOut({ hooks: { Before: [{ hooks }] } }, all).replace('"OURS"', JSON.stringify(ours("a")))
        const after = set(text, {})
        expect(parse(after)).toEqual({ hooks: { Before: [{ hooks: ["x", "y"] }] } })
        expect(comments(after)).toEqual(comments(text))
      }),
      { seed: 1, numRuns: 300 }
    )
  })
})

it.each(["sh", "bash"])("gives %s every word as it is, and reads its own line back", (shell) => {
  const words = [
    "",
    "a b",
    "it's",
    '"',
    "\\",
    "\\'",
    "$HOME",
    "${HOME}",
    "$(id)",
    "`id`",
    "*",
    "~",
    "a=b",
    "#",
    "\n",
    "é"
  ]
  const line = { env: { DATABASE_URL: "", COUNTERSIGN_DATA_DIR: "a '$b" }, words: ["printf", "%s\\0", ...words] }
  expect(execFileSync(shell, ["-c", plainLine(line)], { encoding: "utf8" })).toBe(`${words.join("\0")}\0`)
  expect(plainLine(line)).not.toMatch(/\$[\w{]/)
  expect(parseLine(blockingLine(line, "codex"), "codex")).toEqual(line)
  expect(parseLine(`true; ${blockingLine(line, "codex")}`, "codex")).toBeUndefined()
})
