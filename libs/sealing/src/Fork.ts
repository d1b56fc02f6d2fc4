// A log that has lost entries which a published checkpoint covers. It goes on, with that checkpoint kept as evidence.
import { InvalidInput, type Unavailable } from "@countersign/model"
import { checkpointText, labelOf, readCheckpoint, writeNote } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Effect, Either } from "effect"
import { extensionOf } from "./Extension.js"
import { nameOfPublished, type Outlet } from "./Outlets.js"
import { readHead } from "./TreeStore.js"

/** A checkpoint that the log does not extend. */
export interface LostCheckpoint {
  /** Begins a sentence. */
  readonly name: string
  readonly note: string
  readonly size: number
  readonly signedBy: ReadonlyArray<string>
  readonly outlet: Outlet | undefined
}

export interface HeldCheckpoint {
  readonly name: string
  readonly note: string
  readonly outlet?: Outlet
}

export const readPublished = (
  outlets: ReadonlyArray<Outlet>
): Effect.Effect<ReadonlyArray<HeldCheckpoint>, Unavailable> =>
  Effect.forEach(outlets, (outlet) =>
    Effect.map(outlet.latest, (note) => (note === undefined ? [] : [{ name: nameOfPublished(outlet), note, outlet }]))
  ).pipe(Effect.map((found) => found.flat()))

/** Entries that are not sealed yet count as lost, so seal first. */
export const lostAmong = (
  held: ReadonlyArray<HeldCheckpoint>
): Effect.Effect<ReadonlyArray<LostCheckpoint>, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const database = yield* Database
    const head = yield* readHead(database)
    const lost: Array<LostCheckpoint> = []
    for (const { name, note, outlet } of held) {
      const checkpoint = yield* Either.mapLeft(
        readCheckpoint(note, name),
        ({ message }) => new InvalidInput({ message })
      )
      if (checkpoint.origin !== head.origin) {
        return yield* new InvalidInput({
          message: `${name} is of the log ${checkpoint.origin}, and this is ${head.origin}.`
        })
      }
      const { proofFrom } = yield* extensionOf(database, head, [checkpoint], head.size)
      if (Either.isRight(proofFrom(checkpoint))) continue
      lost.push({ name, note, outlet, size: checkpoint.size, signedBy: checkpoint.signatures.map(labelOf) })
    }
    return lost
  })

/** Retires the keys that signed it, and gives its outlet one that the log does extend. It returns where the copy is. */
export const setAside = ({
  note,
  size,
  signedBy,
  outlet
}: LostCheckpoint): Effect.Effect<string | null, Unavailable, Database> =>
  Effect.gen(function* () {
    const database = yield* Database
    yield* database.query(
      "update countersign.log set retired_keys = array(select distinct unnest(retired_keys || $1::text[]))",
      [signedBy]
    )
    if (outlet?.keep === undefined) return null
    const place = yield* outlet.keep(note, size)
    const head = yield* readHead(database)
    const { root } = yield* extensionOf(database, head, [], head.size)
    yield* outlet.publish(
      writeNote({ text: checkpointText(head.origin, { size: head.size, root }), signatures: [] }),
      head.size
    )
    return place
  })
