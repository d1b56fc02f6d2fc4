import { Either } from "effect"
import { expect, it } from "vitest"
import { matches } from "@countersign/rules"
import { natureOf, ruleFor } from "./Rules.js"
import { checkUpstreams, deploymentOf, type UpstreamConfig } from "./Upstream.js"

it.each([
  ["read_*", "read_file", true],
  ["read_*", "unread_file", false],
  ["read", "read_file", false],
  ["*_file", "read_file_and_delete", false],
  ["a*b*c", "a-b-c", true],
  ["ab*bc", "abc", false],
  ["a.c", "abc", false]
])("%s against %s is %s", (pattern, name, expected) => {
  expect(matches(pattern, name)).toBe(expected)
})

it.each<[UpstreamConfig, object, string]>([
  [{}, { readOnlyHint: true, destructiveHint: false }, "execute high required"],
  [{ trustAnnotations: true }, { readOnlyHint: true }, "read low never"],
  [{ trustAnnotations: true }, { destructiveHint: false }, "execute medium required"],
  [{ trustAnnotations: true, tools: { t: { approval: "required" } } }, { readOnlyHint: true }, "read low required"],
  [{ allow: ["*"] }, {}, "execute low never"],
  [{ allow: ["*"], tools: { t: { policy: { quorum: 2 } } } }, {}, "execute high required"]
])("under %j, a tool with the hints %j is %s", (config, hints, expected) => {
  const upstream = { ...config, name: "crm" }
  const { kind, risk, approval } = ruleFor(upstream, "t", natureOf(upstream, { annotations: { ...hints } }))
  expect(`${kind} ${risk} ${approval}`).toBe(expected)
})

it("gives each upstream a deployment of its own, which its rules and keys do not move", () => {
  const of = (config: UpstreamConfig, name?: string) => deploymentOf({ command: "serve", ...config, name }, "default")
  const apart = [of({}), of({}, "live"), of({ args: ["a"] }), of({ cwd: "libs" }), of({ url: "http://127.0.0.1/a" })]
  expect(new Set(apart).size).toBe(apart.length)
  expect(of({ allow: ["x"], env: { KEY: "2" } })).toBe(of({}))
  expect(of({ args: ["."] })).toBe(of({ args: [process.cwd()] }))
})

it.each<[object, string]>([
  [{}, "upstreams.crm needs either a command"],
  [{ command: "a", url: "http://127.0.0.1" }, "upstreams.crm needs either a command"],
  [{ url: "http://me:pw@127.0.0.1" }, "upstreams.crm.url must be an http or https URL"],
  [{ command: "a", alow: [] }, "upstreams.crm.alow is not a known field"],
  [{ command: "a", tools: { t: { policy: { quorum: 0 } } } }, "upstreams.crm.tools.t.policy.quorum must be"]
])("refuses the upstream %j", (crm, message) => {
  expect(Either.getOrThrow(Either.flip(checkUpstreams({ crm }))).message).toContain(message)
})
