import { createInterface } from "node:readline"
import { EnvelopeIssuer, EnvelopeSession, fileStores, serialize } from "@countersign/envelope"
import { Effect, Layer, Stream } from "effect"

// Given a folder or a database URL, answers each line of JSON: a number by issuing that many envelopes, and an
// envelope's text by receiving it.
const place = process.argv[2]!
// These imports take longer than the race on files.
const inDatabase = async () => {
  const [{ Countersign }, { EnvelopeLedger }] = await Promise.all([import("countersign"), import("./index.js")])
  const stores = Effect.map(EnvelopeLedger, (ledger) => ledger.stores({ userId: "racer" }))
  return Layer.provide(Layer.unwrapEffect(stores), Countersign.layer({ databaseUrl: place }))
}
const stores = place.startsWith("postgres") ? await inDatabase() : fileStores(place)

await Effect.gen(function* () {
  const issuer = yield* EnvelopeIssuer.make({ secret: "secret", role: "coordinator", session: "desk" })
  const session = yield* EnvelopeSession.make({ secrets: "secret", workerSession: "w", task: "t", leaseGeneration: 1 })
  const issue = issuer.issue({ targetWorkerSession: "w", targetTask: "t", leaseGeneration: 1, body: "Stop." })
  yield* Stream.runForEach(Stream.fromAsyncIterable(createInterface({ input: process.stdin }), String), (line) =>
    Effect.gen(function* () {
      const request: number | string = JSON.parse(line)
      const answer =
        typeof request === "number"
          ? (yield* Effect.replicateEffect(issue, request)).map(serialize)
          : [(yield* session.receiveJson(request)).status]
      console.log(JSON.stringify(answer))
    })
  )
}).pipe(Effect.provide(stores), Effect.runPromise)
