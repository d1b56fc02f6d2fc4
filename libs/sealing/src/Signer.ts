import { Unavailable } from "@countersign/model"
import {
  type Checkpoint,
  checkpointText,
  type Hash,
  labelOf,
  readCheckpoint,
  type SigningKey,
  signNote,
  writeNote
} from "@countersign/proof"
import type { DatabaseService } from "@countersign/sql"
import { Effect, Either } from "effect"
import { extensionOf } from "./Extension.js"
import { nameOfPublished, type Outlet } from "./Outlets.js"
import { type Head, readHead, storeCheckpoint, storeProblem } from "./TreeStore.js"

export interface Signer {
  /** Makes a checkpoint of the tree as it stands. When it will not, `status` says why. */
  readonly sign: Effect.Effect<void, Unavailable>
  /** Hands this signer's latest checkpoint to the outlet, unless it has it. */
  readonly publish: (outlet: Outlet) => Effect.Effect<void, Unavailable>
}

/** A checkpoint that the tree must extend. Its name begins a sentence. */
type Anchor = Checkpoint & { readonly name: string }

const refusal = (message: string): Unavailable => new Unavailable({ reason: "Log", message })

const anchorsIn = (note: string | null | undefined, name: string): Either.Either<ReadonlyArray<Anchor>, Unavailable> =>
  note === null || note === undefined
    ? Either.right([])
    : Either.mapBoth(readCheckpoint(note, name), {
        onLeft: ({ message }) => refusal(message),
        onRight: (checkpoint) => [{ ...checkpoint, name }]
      })

const publishedTo = (outlet: Outlet): Effect.Effect<ReadonlyArray<Anchor>, Unavailable> => {
  const name = nameOfPublished(outlet)
  return outlet.latest.pipe(
    Effect.mapError(({ message }) => refusal(`${name} cannot be read. ${message}`)),
    Effect.flatMap((note) => anchorsIn(note, name))
  )
}

const keyless =
  "A worker has no signing key, and leaves the last signed checkpoint in place. Set COUNTERSIGN_SIGNING_KEY."

const retired =
  "The signing key has signed entries that were then lost, and no key may sign two histories. " +
  "Make a new one with `countersign keygen`, and give it to the workers."

/**
 * The database's owner can rewrite the stored checkpoint along with the tree. So a signer also holds the tree to the
 * last one that it made itself, and, having just started, to those that were published.
 */
export const makeSigner = (
  database: DatabaseService,
  keys: ReadonlyArray<SigningKey>,
  outlets: ReadonlyArray<Outlet>
): Signer => {
  let latest: Anchor | undefined
  /** What this signer last stored. */
  let settled: string | undefined
  const sent = new Map<Outlet, string>()
  const ours = new Set(keys.map((key) => labelOf(key.public)))

  const rootExtending = (head: Head, anchors: ReadonlyArray<Anchor>, size: number): Effect.Effect<Hash, Unavailable> =>
    Effect.flatMap(extensionOf(database, head, anchors, size), ({ root, proofFrom }) =>
      Either.all(
        anchors.map((anchor) =>
          Either.mapLeft(proofFrom(anchor), (why) =>
            refusal(`${anchor.name} ${why}. Run \`countersign verify\`, or \`recover\` after a failover or a restore.`)
          )
        )
      ).pipe(Either.map(() => root))
    )

  const sign = Effect.gen(function* () {
    // Outlets are read before the head, or another worker could publish a larger tree in between.
    const remembered = latest ? [latest] : (yield* Effect.forEach(outlets, publishedTo)).flat()
    const head = yield* readHead(database)
    const { origin, size } = head
    if (size === latest?.size && head.checkpoint === settled && head.problem === null) return

    const stored = yield* anchorsIn(head.checkpoint, "The stored checkpoint")
    if (keys.length === 0 && stored[0]?.signatures.length) {
      if (stored[0].size < size && head.problem !== keyless) {
        yield* Effect.zipRight(storeProblem(database, keyless), Effect.logWarning(keyless))
      }
      return
    }
    const usable = keys.filter((key) => !head.retiredKeys.includes(labelOf(key.public)))
    if (usable.length === 0 && keys.length > 0) return yield* refusal(retired)
    const root = yield* rootExtending(head, [...remembered, ...stored], size)
    const note = signNote(checkpointText(origin, { size, root }), usable)
    // Before it is stored, since a write whose answer is lost may have happened.
    latest = { ...note, origin, size, root, name: "The last checkpoint that this worker made" }

    // Workers with different keys, as during a rotation, add to one note rather than take turns replacing it.
    const signed = stored[0]?.text === note.text ? stored[0].signatures : []
    const signatures = [...signed.filter((each) => !ours.has(labelOf(each))), ...note.signatures]
    signatures.sort((a, b) => (labelOf(a) < labelOf(b) ? -1 : 1))
    settled = writeNote({ text: note.text, signatures })
    yield* storeCheckpoint(database, head, settled)
  }).pipe(Effect.tapError(({ reason, message }) => (reason === "Log" ? storeProblem(database, message) : Effect.void)))

  /** It never overwrites the copy that would show a rewrite, nor a later one from another worker. */
  const publish: Signer["publish"] = (outlet) =>
    Effect.gen(function* () {
      const own = latest
      if (own === undefined || sent.get(outlet) === own.text) return
      const there = yield* publishedTo(outlet)
      const head = yield* readHead(database)
      yield* rootExtending(head, [own, ...there], head.size)
      if (there.every(({ size }) => size <= own.size)) yield* outlet.publish(writeNote(own), own.size)
      sent.set(outlet, own.text)
    })

  return { sign, publish }
}
