import type { Unavailable } from "@countersign/model"
import { type Checkpoint, consistencyPath, type Hash, type Range, whyNotExtended } from "@countersign/proof"
import type { DatabaseService } from "@countersign/sql"
import { Effect, Either } from "effect"
import { type Head, readNodes } from "./TreeStore.js"

export interface Extension {
  readonly root: Hash
  /** For one of the older checkpoints: its consistency proof with `root`, or else the end of a sentence about it. */
  readonly proofFrom: (older: Checkpoint) => Either.Either<ReadonlyArray<Hash>, string>
}

/**
 * Whether the stored tree, cut to `size`, extends some checkpoints. It trusts no stored node, since a false one fails
 * the proof, and reads them once, so that the root cannot be swapped between a check and a signature.
 */
export const extensionOf = (
  database: DatabaseService,
  head: Head,
  olders: ReadonlyArray<Checkpoint>,
  size: number
): Effect.Effect<Extension, Unavailable> => {
  const pathFrom = (older: Checkpoint): ReadonlyArray<Range> =>
    older.size > 0 && older.size <= size ? consistencyPath(older.size, size) : []
  const whole: Range = [0, size]
  return Effect.map(readNodes(database, head, [whole, ...olders.flatMap(pathFrom)]), (nodes) => {
    const root = nodes(whole)
    return {
      root,
      proofFrom: (older) => {
        const proof = pathFrom(older).map(nodes)
        const problem = whyNotExtended(older, { origin: head.origin, size, root }, proof)
        return problem === undefined ? Either.right(proof) : Either.left(problem)
      }
    }
  })
}
