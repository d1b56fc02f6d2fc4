// Sets the ledger's entries beside the sealed leaves, and grows a tree from the entries alone.
import type { Entry, Position, Timestamp } from "@countersign/model"
import { emptyRoot, Frontier, type Hash, hashOfEntry } from "@countersign/proof"
import { packNodes, tileLeaves } from "./Tile.js"

export interface Finding {
  /** `log` is damage to the tree or its checkpoints, rather than to one entry. */
  readonly problem: "changed" | "removed" | "inserted" | "log"
  readonly entryId: string | null
  readonly occurredAt: Timestamp | null
  readonly message: string
}

export interface SealedLeaf extends Position {
  readonly hash: Hash
  /** What its tile stores of the nodes above it. */
  readonly nodes: Buffer
}

const namedEntries = 20

const wordings = {
  changed: "was changed after it was sealed",
  removed: "was sealed, and has been removed",
  inserted: "was inserted among entries that were already sealed"
} as const

export class Comparison {
  /** Entries that differ, named or not. */
  differences = 0
  private readonly named = new Map<string, Finding>()
  private readonly damage: Array<Finding> = []
  private readonly tree = new Frontier()
  private readonly roots = new Map<number, Hash>([[0, emptyRoot]])

  /** `sizes` are those whose roots will be asked for. */
  constructor(private readonly sizes: ReadonlyArray<number>) {}

  get findings(): ReadonlyArray<Finding> {
    return [...this.named.values(), ...this.damage]
  }

  get size(): number {
    return this.tree.size
  }

  rootAt(size: number): Hash | undefined {
    return this.roots.get(size)
  }

  damaged(message: string): void {
    this.damage.push({ problem: "log", entryId: null, occurredAt: null, message })
  }

  differs(found: keyof typeof wordings, { id, time }: Position): void {
    // An entry whose time was changed is missing from one place and new in another.
    const earlier = this.named.get(id)
    if (earlier === undefined && ++this.differences > namedEntries) return
    const [problem, occurredAt] = earlier ? (["changed", earlier.occurredAt] as const) : [found, time]
    const message = `Entry ${id} of ${occurredAt} ${wordings[problem]}.`
    this.named.set(id, { problem, entryId: id, occurredAt, message })
  }

  /** Takes each place in the log in order, with whichever of the two it has. */
  take(place: Position, leaf: SealedLeaf | undefined, entry: Entry | undefined): void {
    if (entry === undefined) return this.differs("removed", place)
    // No leaf is the hash of nothing, so an entry that cannot be hashed differs.
    const hash = hashOfEntry(entry) ?? emptyRoot
    const completed = this.tree.append(hash)
    const { size } = this.tree
    if (this.sizes.includes(size)) this.roots.set(size, this.tree.root())
    if (leaf === undefined) return this.differs("inserted", place)
    if (!leaf.hash.equals(hash)) return this.differs("changed", place)
    // After the first difference every node above it differs too, which is no news.
    if (size % tileLeaves === 0 && this.differences + this.damage.length === 0) {
      if (!packNodes(completed).equals(leaf.nodes))
        this.damaged(`The nodes of tile ${size / tileLeaves - 1} were changed.`)
    }
  }
}
