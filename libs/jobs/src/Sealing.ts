import { InvalidConfig } from "@countersign/model"
import { makeSigner, outletsOf, type Publishing, seal, SigningKeys } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import type { Sweep } from "./Duties.js"

/** Separate sweeps, so that neither a backlog nor a slow outlet holds up the next checkpoint. */
export const sealingSweeps = (
  publishing: Publishing
): Effect.Effect<ReadonlyArray<Sweep>, InvalidConfig, Database | SigningKeys> =>
  Effect.gen(function* () {
    const outlets = yield* Effect.mapError(
      outletsOf(publishing),
      ({ message }) => new InvalidConfig({ message: `publishCheckpoints: ${message}` })
    )
    const keys = yield* (yield* SigningKeys).load
    if (keys.length === 0) yield* Effect.logWarning("Checkpoints are unsigned. Set COUNTERSIGN_SIGNING_KEY.")
    const signer = makeSigner(yield* Database, keys, outlets)
    return [
      { name: "Sealing", every: "1 second", run: seal },
      { name: "Signing", every: "1 second", run: signer.sign },
      ...outlets.map((outlet) => ({
        name: `Publishing to the ${outlet.name}`,
        every: publishing.every ?? "10 seconds",
        run: signer.publish(outlet)
      }))
    ]
  })
