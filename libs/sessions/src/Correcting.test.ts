import { PayloadService } from "@countersign/payloads"
import { call, describeOnServer, entries, user } from "@countersign/testing"
import { defineTool } from "countersign"
import { Clock, Duration, Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { bound, key, opened, operator } from "./sessions.fixture.js"

const tools = Object.entries({ docs: "read", billing: "update" } as const).map(([name, kind]) =>
  defineTool({
    name,
    description: "",
    input: Schema.Struct({}),
    action: { name, kind, package: name, targetType: "thing" },
    resolveTarget: () => Effect.succeed("x"),
    handler: () => Effect.succeed("ran")
  })
)

const controlled = async () => {
  const session = await opened({ tools })
  const { run, ledger } = session
  const answer = (tool: string) =>
    run(Effect.match(call(bound, tool, {}), { onSuccess: () => "ran", onFailure: (e) => e.reason ?? e.code }))
  return {
    ...session,
    correct: (change, secret = "s") => run(ledger.correct(operator, { ...key, ...change }, secret)),
    answers: async () => [await answer("docs"), await answer("billing")]
  }
}

const free = ["ran", "ran"]
const confined = ["ran", "OutsideScope"]
const stopped = ["SESSION_BLOCKED", "SESSION_BLOCKED"]
const only = (...packageAllowlist: Array<string>) => ({ scope: { exclusive: true, packageAllowlist } })

it("takes away at once, reads too, and gives back once the worker has received it", async () => {
  const { fail, correct, receive, answers } = await controlled()
  await correct({ packages: ["docs"] })
  expect(await answers()).toEqual(confined)
  await correct({ stopped: true })
  expect(await answers()).toEqual(stopped)
  expect((await fail(call(bound, "docs", {}))).message).toContain("an operator has stopped your session")
  expect(await receive()).toEqual({ bound: true, stopped: true, instructions: [] })

  expect(await correct({ stopped: false })).toMatchObject({ stopped: false, packages: ["docs"] })
  expect(await answers()).toEqual(stopped)
  expect((await receive()).stopped).toBe(false)
  expect(await answers()).toEqual(confined)
  await correct({ packages: null })
  await receive()
  expect(await answers()).toEqual(free)
})

it.each([
  ["a stop", { stopped: true }, stopped],
  ["a list of packages", { packages: ["docs"] }, confined]
])("never lifts %s with an instruction, whether it waits or was applied", async (_, limit, expected) => {
  const { run, correct, receive, answers } = await controlled()
  await correct(limit)
  for (const instruction of ["while it waits", "once it is applied"]) {
    await correct({ instruction })
    expect((await receive()).instructions).toEqual([instruction])
    expect(await answers()).toEqual(expected)
  }
  expect(JSON.stringify(await run(entries({})))).not.toContain("while it waits")
})

it("keeps a worker stopped when it is confined", async () => {
  const { correct } = await controlled()
  await correct({ stopped: true })
  expect(await correct({ packages: ["docs"] })).toMatchObject({ stopped: true, packages: ["docs"] })
})

it("carries over the scope of a plain envelope, if the session would apply it and it lifts nothing", async () => {
  const { run, ledger, issue, correct, receive, answers } = await controlled()
  const instruct = async () => (await correct({ instruction: "Go on." })).packages
  await issue({ scope: { exclusive: true, packageAllowlist: ["billing"], note: "Month end" } })
  expect(await instruct()).toEqual(["billing"])
  await receive()
  const worker = await run(ledger.openSession(operator, { ...key, leaseGeneration: 7, secrets: "s" }))
  expect(await run(worker.currentScope)).toMatchObject({ note: "Month end" })
  await issue(only("docs"))
  await receive()
  expect(await instruct()).toEqual(["docs"])

  await issue(only("billing"), "another secret")
  await issue({ body: "This lifts a list, but may expire first." })
  expect(await instruct()).toEqual(["docs"])
  await receive()
  expect(await answers()).toEqual(confined)
})

it("still stops a worker that wakes a year later", async () => {
  const { run, ledger, correct, answers } = await controlled()
  await correct({ stopped: true, instruction: "Leave it." })
  const later = Object.assign(Clock.make(), {
    unsafeCurrentTimeMillis: () => Date.now() + Duration.toMillis("366 days")
  })
  const received = await run(Effect.withClock(ledger.receive(bound, "s"), later))
  expect(received).toMatchObject({ stopped: true, instructions: ["Leave it."] })
  expect(await answers()).toEqual(stopped)
})

it("holds a stop whose envelope is rejected or erased, until a later one replaces it", async () => {
  const { run, ledger, correct, receive, answers } = await controlled()
  await correct({ stopped: true, instruction: "Unverified." }, "another secret")
  expect(await receive()).toEqual({ bound: true, stopped: true, instructions: [] })
  await correct({ instruction: "Erased." })
  await run(Effect.flatMap(PayloadService, ({ erase }) => erase(operator, { subject: "worker_session:w1" })))
  expect(await receive()).toEqual({ bound: true, stopped: true, instructions: [] })
  expect((await run(ledger.sessions())).data).toMatchObject([{ stopped: true, correctionWaits: true }])
  await correct({ stopped: false })
  await receive()
  expect(await answers()).toEqual(free)
  expect((await run(ledger.sessions())).data).toMatchObject([{ stopped: false, correctionWaits: false }])
})

it("refuses a correction that is empty, from a bound caller, or from another issuer than the session's", async () => {
  const { run, fail, ledger } = await controlled()
  const refusal = (context, change) => fail(ledger.correct(context, { ...key, ...change }, "s"))
  expect((await refusal(operator, {})).message).toContain("needs stopped, packages or instruction")
  for (const packages of [[], ["(stopped)"]]) expect((await refusal(operator, { packages })).code).toBe("INVALID_INPUT")
  expect((await refusal(bound, { stopped: false })).reason).toBe("UnauthorizedIssuer")
  await run(
    ledger.openSession(operator, { ...key, leaseGeneration: 7, secrets: "s", expectedIssuerSession: "user:ops" })
  )
  expect((await refusal(user("other"), { stopped: true })).message).toContain("only from user:ops")
})

describeOnServer("corrections at the same time", () => {
  it("each keep the other's change", async () => {
    const { correct, receive, answers } = await controlled()
    const instructions = ["a", "b", "c", "d"]
    await Promise.all(
      [{ stopped: true }, ...instructions.map((instruction) => ({ instruction }))].map((c) => correct(c))
    )
    expect((await receive()).instructions.toSorted()).toEqual(instructions)
    expect(await answers()).toEqual(stopped)
  })
})
