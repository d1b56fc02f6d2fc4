// What Go's format has no place for. The state file alone says what was applied: this only adds to it.
import { Effect, Schema } from "effect"
import type { SessionState } from "../SessionState.js"
import { sha256 } from "../Signature.js"
import type { StoreError } from "../Stores.js"
import { corrupt, move, read, remove, replace } from "./Disk.js"

const Sidecar = Schema.parseJson(
  Schema.Struct({
    /** Of the state file that it was written with. */
    stateSha256: Schema.String,
    seenIds: Schema.Array(Schema.Tuple(Schema.String, Schema.NullOr(Schema.String))),
    seenNonces: Schema.Array(Schema.String),
    blockers: Schema.Array(Schema.String)
  })
)
type Sidecar = typeof Sidecar.Type

const pathsOf = (statePath: string): Readonly<{ kept: string; staged: string }> => ({
  kept: `${statePath}.seen`,
  staged: `${statePath}.next`
})

const readSidecar = (path: string): Effect.Effect<Sidecar | undefined, StoreError> =>
  Effect.flatMap(read(path), (bytes) =>
    bytes === undefined
      ? Effect.succeed(undefined)
      : Effect.mapError(Schema.decode(Sidecar)(bytes.toString()), () =>
          corrupt(
            path,
            "It is damaged. If you delete it, no envelope applies twice, but a cleared one may block again."
          )
        )
  )

/** What Go has added since is taken to be newer, and the last applied id is the newest of all. */
const merge = (state: SessionState, sidecar: Sidecar | undefined): SessionState => {
  const newest = sidecar?.seenIds.at(-1)?.[0]
  // Go forgets no id, so a state file without this one was started afresh.
  const known = newest === undefined || state.seenIds.has(newest) ? sidecar : undefined
  const seenIds = new Map(known?.seenIds.filter(([id]) => state.seenIds.has(id)))
  for (const id of state.seenIds.keys()) if (!seenIds.has(id)) seenIds.set(id, null)
  const last = seenIds.get(state.lastAppliedId) ?? null
  if (seenIds.delete(state.lastAppliedId)) seenIds.set(state.lastAppliedId, last)
  const seenNonces = new Set(known?.seenNonces.filter((nonce) => state.seenNonces.has(nonce)))
  for (const nonce of state.seenNonces) seenNonces.add(nonce)
  return { ...state, seenIds, seenNonces, blockers: new Set(known?.blockers) }
}

/** Completes the state that `stateFile` holds, first finishing or undoing a write that a crash cut short. */
export const withSidecar = (
  statePath: string,
  stateFile: Buffer,
  state: SessionState
): Effect.Effect<SessionState, StoreError> =>
  Effect.gen(function* () {
    const { kept, staged } = pathsOf(statePath)
    const pending = yield* readSidecar(staged)
    if (pending) yield* pending.stateSha256 === sha256(stateFile) ? move(staged, kept) : remove(staged)
    return merge(state, yield* readSidecar(kept))
  })

/**
 * Replacing the state file commits both. A sidecar that took effect first could excuse an envelope that never blocked,
 * and one that was written afterwards could be lost.
 */
export const saveWithSidecar = (
  statePath: string,
  stateFile: string,
  { seenIds, seenNonces, blockers }: SessionState
): Effect.Effect<void, StoreError> =>
  Effect.gen(function* () {
    const { kept, staged } = pathsOf(statePath)
    const sidecar: Sidecar = {
      stateSha256: sha256(stateFile),
      seenIds: [...seenIds],
      seenNonces: [...seenNonces],
      blockers: [...blockers]
    }
    yield* replace(staged, JSON.stringify(sidecar))
    yield* replace(statePath, stateFile)
    // The change is durable already. If this fails or is lost, the next reader does it.
    yield* Effect.ignore(move(staged, kept))
  }).pipe(Effect.uninterruptible)
