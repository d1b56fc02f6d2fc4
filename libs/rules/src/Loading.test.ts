import { Effect } from "effect"
import { expect, it, vi } from "vitest"
import { readRules } from "./index.js"

const { loaded, watch } = vi.hoisted(() => {
  const loaded: Array<string> = []
  return { loaded, watch: (name: string) => (original: () => Promise<object>) => (loaded.push(name), original()) }
})
vi.mock("yaml", watch("yaml"))
vi.mock("@marcbachmann/cel-js", watch("cel"))
vi.mock("re2js", watch("re2"))
vi.mock("unbash", watch("unbash"))

it("loads each library only once something needs it", async () => {
  expect(loaded).toEqual([])
  await Effect.runPromise(readRules({ data: { rules: [{ name: "r", action: "a", when: "true", then: "deny" }] } }))
  expect(loaded).toEqual(["cel"])
  await Effect.runPromise(readRules({ file: "r", text: `actions: [{ name: a, summary: "{{ 'a'.matches('a') }}" }]` }))
  expect(loaded).toEqual(["cel", "yaml", "re2"])
  await Effect.runPromise(readRules({ data: { rules: [{ name: "r", action: "a", command: "ls", then: "deny" }] } }))
  expect(loaded).toEqual(["cel", "yaml", "re2", "unbash"])
})
