import { tail } from "@countersign/ledger"
import type { Entry, Unavailable } from "@countersign/model"
import { Frontier, hashOfEntry, subtreesOf } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Chunk, Effect, Either, Stream } from "effect"
import { countOf, leafBytes, packNodes, tileLeaves, writeLeaf } from "./Tile.js"
import { damaged, type Growth, growTree, type Head, readHead, readNodes, type Tile } from "./TreeStore.js"

/** Adds each batch to the tree in memory, and says what to store for it. */
const grower = (
  head: Head,
  tree: Frontier
): ((entries: ReadonlyArray<Entry>) => Either.Either<Growth, Unavailable>) => {
  let untiled = head.edge
  return (entries) => {
    const [from, known] = [tree.size, countOf(untiled)]
    const leaves = Buffer.concat([untiled], (known + entries.length) * leafBytes)
    const tiles: Array<Tile> = []
    for (const [at, entry] of entries.entries()) {
      const hash = hashOfEntry(entry)
      if (hash === undefined) return Either.left(damaged(`entry ${entry.id} has no RFC 8785 form`))
      writeLeaf(leaves, known + at, hash, entry)
      const completed = tree.append(hash)
      if (tree.size % tileLeaves > 0) continue
      const end = (known + at + 1) * leafBytes
      const number = tree.size / tileLeaves - 1
      tiles.push({ number, nodes: packNodes(completed), leaves: leaves.subarray(end - tileLeaves * leafBytes, end) })
    }
    untiled = leaves.subarray(tiles.length * tileLeaves * leafBytes)
    const edge = tiles.length > 0 ? untiled : untiled.subarray(known * leafBytes)
    return Either.right({ from, to: tree.size, tiles, edge })
  }
}

/** Adds every entry behind the horizon to the tree. It gives way to another worker that is doing the same. */
export const seal: Effect.Effect<void, Unavailable, Database> = Effect.gen(function* () {
  const database = yield* Database
  const head = yield* readHead(database)
  // Most runs find nothing new, and need no nodes.
  const grow = yield* Effect.cached(
    Effect.map(readNodes(database, head, [[0, head.size]]), (nodes) =>
      grower(head, new Frontier(head.size, subtreesOf([0, head.size]).map(nodes)))
    )
  )
  yield* Stream.chunks(tail(database, { after: head.last, filter: {}, until: "horizon" })).pipe(
    Stream.mapEffect((batch) => Effect.flatMap(grow, (add) => add(Chunk.toReadonlyArray(batch)))),
    Stream.mapEffect((growth) => growTree(database, growth)),
    Stream.takeWhile((grown) => grown),
    Stream.runDrain
  )
})
