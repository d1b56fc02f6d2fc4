import { Effect } from "effect"
import { expect } from "vitest"
import { EnvelopeIssuer, type IssueOptions } from "./EnvelopeIssuer.js"
import { failure, key, now, only, open, outcome, scenario, secret } from "./Envelopes.fixture.js"

const config = { secret, role: "coordinator", session: "desk" }
const issue = (options: Partial<IssueOptions> = {}) =>
  Effect.flatMap(EnvelopeIssuer.make(config), (issuer) =>
    issuer.issue({
      targetWorkerSession: key.workerSession,
      targetTask: key.task,
      leaseGeneration: 3,
      body: "Stop.",
      ...options
    })
  )

scenario("issues what a session applies, with the protocol's defaults", function* () {
  const issued = yield* issue({ scope: { packageAllowlist: ["billing"], exclusive: true } })
  expect(issued).toMatchObject({ issuedAt: now, expiresAt: now + 900n, scope: only("billing") })
  expect(issued.id + issued.nonce).toMatch(/^(.{32})(?!\1)[0-9a-f]{32}$/)
  expect(outcome(yield* (yield* open()).receive(issued))).toBe("applied")
  expect((yield* issue({ lifetime: "1 minute" })).expiresAt).toBe(now + 60n)
})

scenario("counts for each worker and task, across generations, and never back", function* () {
  const options = [{}, { leaseGeneration: 4 }, { targetTask: "other" }, { sequence: 9 }, { sequence: 5 }, {}]
  expect((yield* Effect.forEach(options, (each) => issue(each))).map(({ sequence }) => sequence)).toEqual([
    1n,
    2n,
    1n,
    9n,
    5n,
    10n
  ])
})

scenario("does not wrap", function* () {
  yield* issue({ sequence: 2n ** 64n - 1n })
  expect(yield* failure(issue())).toBe("Conflict")
})

scenario("uses no sequence for an envelope that it refuses", function* () {
  const faults: Array<[Partial<IssueOptions>, string]> = [
    [{ body: "" }, "EmptyScope"],
    [{ kind: "grant" }, "UnknownKind"],
    [{ targetTask: "" }, "MissingFields"],
    [{ leaseGeneration: 1.5 }, "MissingFields"],
    [{ lifetime: Infinity }, "MissingFields"],
    [{ targetTask: "a\0b" }, "NotControl"],
    [{ scope: only("") }, "NotControl"]
  ]
  for (const [options, reason] of faults) expect(yield* failure(issue(options))).toBe(reason)
  expect((yield* issue()).sequence).toBe(1n)
})

scenario("needs a secret, an identity and one of the default roles", function* () {
  const faults = [{ secret: "" }, { session: "" }, { role: "worker" }]
  expect(yield* Effect.forEach(faults, (fault) => failure(EnvelopeIssuer.make({ ...config, ...fault })))).toEqual([
    "MissingSecret",
    "MissingBinding",
    "UnauthorizedIssuer"
  ])
})
