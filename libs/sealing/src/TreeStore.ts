import { type Position, Unavailable } from "@countersign/model"
import { type Hash, hashBytes, type Range, rootOf, subtreesOf } from "@countersign/proof"
import type { DatabaseService } from "@countersign/sql"
import { Effect } from "effect"
import { countOf, hashAt, lastPosition, leafBytes, positionAt, subtreeIn, tileHeight, tileLeaves } from "./Tile.js"

/** The log at one moment. Full tiles never change, so they can be read later and still belong to it. */
export interface Head {
  readonly origin: string
  readonly size: number
  readonly checkpoint: string | null
  readonly problem: string | null
  /** Labels of keys that have signed entries which were then lost. */
  readonly retiredKeys: ReadonlyArray<string>
  /** How many tiles are full. */
  readonly tiles: number
  /** The leaves after them. */
  readonly edge: Buffer
  /** Of the last entry that is sealed. */
  readonly last: Position | undefined
}

export interface Tile {
  readonly number: number
  readonly nodes: Buffer
  readonly leaves: Buffer
}

export const damaged = (problem: string): Unavailable =>
  new Unavailable({ reason: "Log", message: `The log is damaged: ${problem}. Run \`countersign verify\`.` })

type HeadRow = Omit<Head, "tiles" | "last"> & { readonly lastLeaf: Buffer | null }

/** As it is stored, whether or not its parts agree. */
export const readAnyHead = (database: DatabaseService): Effect.Effect<Head | undefined, Unavailable> =>
  Effect.map(
    database.prepared<HeadRow>(
      `select origin, size::double precision, checkpoint, problem, retired_keys as "retiredKeys",
         (select coalesce(string_agg(leaves, '' order by start), '') from countersign.log_edge) as edge,
         (select substr(leaves, ${(tileLeaves - 1) * leafBytes + 1}) from countersign.log_tiles
          where number = size / ${tileLeaves} - 1) as "lastLeaf"
       from countersign.log`
    ),
    ([row]) => {
      if (row === undefined) return undefined
      const { lastLeaf, ...head } = row
      const last = lastPosition(head.edge) ?? lastPosition(lastLeaf ?? Buffer.alloc(0))
      return { ...head, tiles: Math.floor(head.size / tileLeaves), last }
    }
  )

export const readHead = (database: DatabaseService): Effect.Effect<Head, Unavailable> =>
  Effect.filterOrFail(
    readAnyHead(database),
    (head): head is Head =>
      head !== undefined &&
      head.edge.length === (head.size % tileLeaves) * leafBytes &&
      (head.size === 0 || head.last !== undefined),
    () => damaged("its last leaves are missing")
  )

/** `withLeaves` says which of them need more than their nodes. */
const readTiles = (
  database: DatabaseService,
  numbers: ReadonlyArray<number>,
  withLeaves = numbers
): Effect.Effect<ReadonlyMap<number, Tile>, Unavailable> =>
  Effect.map(
    database.query<Tile>(
      `select number::double precision, nodes, case when number = any($2) then leaves else '' end as leaves
       from countersign.log_tiles where number = any($1)`,
      [numbers, withLeaves]
    ),
    (tiles) => new Map(tiles.map((tile) => [tile.number, tile]))
  )

/** Of the leaf at an index. There is none before the first. */
export const readPosition = (
  database: DatabaseService,
  head: Head,
  index: number
): Effect.Effect<Position | undefined, Unavailable> =>
  Effect.gen(function* () {
    if (index < 0) return undefined
    const [number, at] = [Math.floor(index / tileLeaves), index % tileLeaves]
    const leaves = number === head.tiles ? head.edge : (yield* readTiles(database, [number])).get(number)?.leaves
    return leaves && at < countOf(leaves)
      ? positionAt(leaves, at)
      : yield* damaged(`tile ${number} is missing or cut short`)
  })

/** Gives the hash of each of the nodes that it was read for. */
export type Nodes = (node: Range) => Hash

/** A perfect subtree is kept with the tile of its last leaf. */
const tileOf = ([, end]: Range): number => Math.floor((end - 1) / tileLeaves)

export const readNodes = (
  database: DatabaseService,
  head: Head,
  nodes: ReadonlyArray<Range>
): Effect.Effect<Nodes, Unavailable> =>
  Effect.gen(function* () {
    const subtrees = new Map(nodes.flatMap(subtreesOf).map((subtree) => [subtree.join(), subtree]))
    const numbersOf = (ranges: ReadonlyArray<Range>): ReadonlyArray<number> =>
      [...new Set(ranges.map(tileOf))].filter((number) => number < head.tiles)
    const all = [...subtrees.values()]
    const small = all.filter(([start, end]) => end - start < tileLeaves)
    const tiles = yield* readTiles(database, numbersOf(all), numbersOf(small))

    const hashes = new Map<string, Hash>()
    for (const [key, subtree] of subtrees) {
      const [number, width] = [tileOf(subtree), subtree[1] - subtree[0]]
      const tile = number === head.tiles ? { leaves: head.edge, nodes: Buffer.alloc(0) } : tiles.get(number)
      const hash =
        tile &&
        (width < tileLeaves
          ? subtreeIn(tile.leaves, subtree[0] % tileLeaves, width)
          : hashAt(tile.nodes, Math.log2(width) - tileHeight, hashBytes))
      if (hash?.length !== hashBytes) return yield* damaged(`tile ${number} is missing or cut short`)
      hashes.set(key, hash)
    }
    return (node) => rootOf(subtreesOf(node).map((subtree) => hashes.get(subtree.join()) as Hash))
  })

/** For each position, the leaves among which it belongs, and the index of the first of them. */
export const readNeighbours = (
  database: DatabaseService,
  head: Head,
  positions: ReadonlyArray<Position>
): Effect.Effect<ReadonlyArray<{ readonly start: number; readonly leaves: Buffer }>, Unavailable> =>
  Effect.gen(function* () {
    const found = yield* database.query<{ number: number }>(
      `select least((
         select number from countersign.log_tiles where (last_at, last_id) >= (wanted.time, wanted.id)
         order by last_at, last_id limit 1
       ), $3)::double precision as number
       from unnest($1::timestamptz[], $2::uuid[]) with ordinality as wanted (time, id, place) order by place`,
      [positions.map(({ time }) => time), positions.map(({ id }) => id), head.tiles]
    )
    const tiles = yield* readTiles(database, [...new Set(found.map(({ number }) => number))])
    return found.map(({ number }) => ({
      start: number * tileLeaves,
      leaves: number === head.tiles ? head.edge : (tiles.get(number)?.leaves ?? Buffer.alloc(0))
    }))
  })

export interface Growth {
  readonly from: number
  readonly to: number
  readonly tiles: ReadonlyArray<Tile>
  /** The new leaves that are in none of those tiles. */
  readonly edge: Buffer
}

/** One statement, so a crash leaves all of it or none. False if another worker has sealed these entries first. */
export const growTree = (database: DatabaseService, growth: Growth): Effect.Effect<boolean, Unavailable> => {
  const { from, to, tiles, edge } = growth
  const ends = tiles.map(({ leaves }) => lastPosition(leaves) as Position)
  const rows = database.prepared(
    `with moved as (update countersign.log set size = $2 where size = $1 returning 1),
     tiled as (
       insert into countersign.log_tiles (number, last_at, last_id, nodes, leaves)
       select tile.* from moved, unnest($3::bigint[], $4::timestamptz[], $5::uuid[], $6::bytea[], $7::bytea[]) as tile
     ),
     emptied as (delete from countersign.log_edge using moved where cardinality($3) > 0),
     added as (insert into countersign.log_edge select $8, $9::bytea from moved where length($9::bytea) > 0)
     select from moved`,
    [
      from,
      to,
      tiles.map(({ number }) => number),
      ends.map(({ time }) => time),
      ends.map(({ id }) => id),
      tiles.map(({ nodes }) => nodes),
      tiles.map(({ leaves }) => leaves),
      to - countOf(edge),
      edge
    ]
  )
  return Effect.map(rows, ({ length }) => length === 1)
}

/** By compare-and-set, so that a slow worker cannot put an older one back. */
export const storeCheckpoint = (
  database: DatabaseService,
  head: Head,
  note: string
): Effect.Effect<void, Unavailable> =>
  database.prepared(
    "update countersign.log set checkpoint = $2, problem = null where checkpoint is not distinct from $1",
    [head.checkpoint, note]
  )

export const storeProblem = (database: DatabaseService, problem: string): Effect.Effect<void, Unavailable> =>
  database.prepared("update countersign.log set problem = $1 where problem is distinct from $1", [problem])
