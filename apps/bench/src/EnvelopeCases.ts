import { EnvelopeIssuer, EnvelopeSession, memoryStores, serialize } from "countersign/envelope"
import { Effect } from "effect"
import { type Case, expectCount, rateOf } from "./Case.js"

const secret = "a secret for the benchmark"

const round = (count: number) =>
  Effect.gen(function* () {
    const issuer = yield* EnvelopeIssuer.make({ secret, role: "coordinator", session: "desk" })
    const correction = issuer.issue({
      targetWorkerSession: "worker",
      targetTask: "task",
      leaseGeneration: 1,
      body: "Keep to the packages that are listed, and leave the schema alone.",
      scope: { packageAllowlist: ["libs/billing", "libs/invoices", "apps/api"], exclusive: true, note: "Narrowed." }
    })
    const wires = yield* Effect.replicateEffect(
      Effect.map(correction, (envelope) => Buffer.from(serialize(envelope))),
      count
    )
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
    const rate = yield* Effect.promise(() => rateOf(count, () => Effect.runPromise(receiveAll)))
    expectCount("applied envelopes", applied, count)
    return rate
  })

export const envelopeCases = (count: number): ReadonlyArray<Case> => [
  {
    name: "envelope",
    callers: 1,
    ours: () => Effect.runPromise(Effect.provide(round(Math.round(count)), memoryStores))
  }
]
