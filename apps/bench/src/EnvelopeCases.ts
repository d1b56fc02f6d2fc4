import { createHmac } from "node:crypto"
import { EnvelopeIssuer, EnvelopeSession, memoryStores, serialize } from "countersign/envelope"
import { Effect, type Layer } from "effect"
import { type Case, expectCount, rateOf } from "./Case.js"

type Stores = Layer.Layer.Success<typeof memoryStores>

const secret = "a secret for the benchmark"

const issue = (count: number) =>
  Effect.gen(function* () {
    const issuer = yield* EnvelopeIssuer.make({ secret, role: "coordinator", session: "desk" })
    const correction = issuer.issue({
      targetWorkerSession: "worker",
      targetTask: "task",
      leaseGeneration: 1,
      body: "Keep to the packages that are listed, and leave the schema alone.",
      scope: { packageAllowlist: ["libs/billing", "libs/invoices", "apps/api"], exclusive: true, note: "Narrowed." }
    })
    return yield* Effect.replicateEffect(
      Effect.map(correction, (envelope) => Buffer.from(serialize(envelope))),
      count
    )
  })

const receive = (wires: ReadonlyArray<Buffer>) =>
  Effect.gen(function* () {
    const session = yield* EnvelopeSession.make({
      secrets: secret,
      workerSession: "worker",
      task: "task",
      leaseGeneration: 1
    })
    let applied = 0
    const receiveAll = Effect.gen(function* () {
      for (const wire of wires) if ((yield* session.receiveJson(wire)).status === "applied") applied++
    })
    const rate = yield* Effect.promise(() => rateOf(wires.length, () => Effect.runPromise(receiveAll)))
    expectCount("applied envelopes", applied, wires.length)
    return rate
  })

/** What no receiver can do without: parsing the same bytes, and their HMAC. */
const parseAndSign = (wires: ReadonlyArray<Buffer>): Promise<number> =>
  rateOf(wires.length, async () => {
    const read = wires.filter(
      (wire) => JSON.parse(wire.toString()) && createHmac("sha256", secret).update(wire).digest()
    )
    expectCount("parsed envelopes", read.length, wires.length)
  })

export const envelopeCases = (count: number): ReadonlyArray<Case> => {
  const round = (time: (wires: ReadonlyArray<Buffer>) => Effect.Effect<number, unknown, Stores>) => () =>
    Effect.runPromise(Effect.provide(Effect.flatMap(issue(Math.round(count)), time), memoryStores))
  const baseline = round((wires) => Effect.promise(() => parseAndSign(wires)))
  return [{ name: "envelope", callers: 1, settles: true, ours: round(receive), baseline }]
}
