import { PayloadService } from "@countersign/payloads"
import { agent, describeOnServer, entries, start } from "@countersign/testing"
import { Clock, Effect } from "effect"
import pg from "pg"
import { afterEach, expect, it, vi } from "vitest"
import { EnvelopeLedger } from "./index.js"
import { bound, key, opened, operator } from "./sessions.fixture.js"

afterEach(() => void vi.unstubAllEnvs())

const nothing = { bound: true, stopped: false, instructions: [] }

const statementsOf = async (work) => {
  const query = vi.spyOn(pg.Client.prototype, "query")
  await work()
  const { length } = query.mock.calls
  query.mockRestore()
  return length
}

it("gives each body that waits once and in order, past a page of them", async () => {
  const { issue, receive } = await opened()
  const bodies = Array.from({ length: 18 }, (_, at) => `step ${at}`)
  for (const body of bodies) await issue({ body })
  await issue({ scope: { exclusive: false, note: "no instruction" } })
  expect(await receive()).toEqual({ ...nothing, instructions: bodies })
  expect(await receive()).toEqual(nothing)
})

it("says that a session which was never opened is stopped, and does not open it", async () => {
  const { run, ledger } = await opened()
  const stranger = agent("a1", { envelopeSession: key, organizationId: "acme" })
  expect(await run(ledger.receive(stranger, "s"))).toEqual({ ...nothing, stopped: true })
  expect((await run(ledger.sessions({ organizationId: "acme" }))).data).toEqual([])
})

it("leaves what waits for a blocked session until the block is lifted", async () => {
  const { run, ledger, issue, receive } = await opened()
  await issue({ body: "before" })
  await issue({ body: "stale", leaseGeneration: 6 })
  await issue({ body: "after" })
  expect(await receive()).toEqual({ bound: true, stopped: true, instructions: ["before"] })
  expect(await receive()).toEqual({ ...nothing, stopped: true })
  await run(ledger.clearBlock(operator, key))
  expect(await receive()).toEqual({ ...nothing, instructions: ["after"] })
})

it("fails without a secret only if something waits, and keeps that for later", async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "")
  const { run, fail, ledger, issue, receive } = await opened()
  expect(await run(ledger.receive(bound))).toEqual(nothing)
  await issue({ body: "kept" })
  expect(await fail(ledger.receive(bound))).toMatchObject({ reason: "MissingSecret" })
  expect((await receive()).instructions).toEqual(["kept"])
})

describeOnServer("receiving", () => {
  it("costs no statement without a session, and one when nothing waits", async () => {
    const { run, ledger, issue, receive } = await opened()
    const unbound = async () => expect(await run(ledger.receive(agent()))).toEqual({ ...nothing, bound: false })
    expect(await statementsOf(unbound)).toBe(0)
    await issue({ body: "one" })
    await receive()
    expect(await statementsOf(receive)).toBe(1)
  })

  it("passes over an envelope that is forged, expired or erased, and tries it only once", async () => {
    const { run, ledger, issue, receive } = await opened()
    await issue({ body: "forged" }, "another secret")
    await issue({ body: "expired" })
    const late = Object.assign(Clock.make(), { unsafeCurrentTimeMillis: () => Date.now() + 3_600_000 })
    expect(await run(Effect.withClock(ledger.receive(bound, "s"), late))).toEqual(nothing)
    expect(await statementsOf(receive)).toBe(1)

    await issue({ body: "forged" }, "another secret")
    await issue({ body: "good" })
    expect((await receive()).instructions).toEqual(["good"])

    await issue({ body: "erased" })
    await run(Effect.flatMap(PayloadService, ({ erase }) => erase(operator, { subject: "worker_session:w1" })))
    expect(await receive()).toEqual(nothing)
    expect(await statementsOf(receive)).toBe(1)
    const rejected = await run(entries({ actionName: "countersign.envelope.rejected" }))
    expect(rejected.map(({ event }) => event?.reason).sort()).toEqual([
      "Expired",
      "InvalidSignature",
      "InvalidSignature"
    ])
  })

  it("gives a body once when several ask at the same time, in two processes", async () => {
    const { database, issue, receive } = await opened()
    const other = await start({}, database)
    const there = () => other.run(Effect.flatMap(EnvelopeLedger, (ledger) => ledger.receive(bound, "s")))
    for (const body of ["a", "b", "c"]) await issue({ body })
    const answers = await Promise.all([receive(), there(), receive(), there(), receive(), there()])
    expect(answers.flatMap(({ instructions }) => instructions).sort()).toEqual(["a", "b", "c"])
    expect(answers.map(({ stopped }) => stopped)).not.toContain(true)
  })
})
