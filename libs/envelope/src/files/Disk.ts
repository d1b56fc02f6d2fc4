import { mkdir, rename, rm, stat } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { onDisk, PastLimit, readWhole, replaceFile, syncDirectory, tryLock, unlessMissing } from "@countersign/files"
import { Unavailable } from "@countersign/model"
import { Duration, Effect, Option, Predicate, Schedule } from "effect"
import { EnvelopeError } from "../Errors.js"
import type { StoreError } from "../Stores.js"

/** Go forgets no id, and reaches this size after some 350,000 envelopes in one session. */
export const maxFileBytes = 32 * 1024 * 1024

export const corrupt = (path: string, why: string): EnvelopeError =>
  new EnvelopeError({ reason: "NotControl", message: `${path} cannot be used. ${why}` })

const tooLarge = `over the limit of ${maxFileBytes / 1024 / 1024} MiB.`

export const isMissing = (path: string): Effect.Effect<boolean, Unavailable> =>
  onDisk("read", path, async () => (await stat(path).catch(unlessMissing)) === undefined)

/** Undefined if there is no such file. */
export const read = (path: string): Effect.Effect<Buffer | undefined, StoreError> =>
  onDisk("read", path, () =>
    readWhole(path, maxFileBytes).catch((error) => (error instanceof PastLimit ? null : unlessMissing(error)))
  ).pipe(Effect.filterOrFail(Predicate.isNotNull, () => corrupt(path, `It is ${tooLarge}`)))

export const replace = (path: string, text: string): Effect.Effect<void, StoreError> =>
  Buffer.byteLength(text) > maxFileBytes
    ? Effect.fail(corrupt(path, `This change would take it ${tooLarge}`))
    : replaceFile(path, text, 0o600)

export const move = (from: string, to: string): Effect.Effect<void, Unavailable> =>
  onDisk("write", to, () => rename(from, to))

export const remove = (path: string): Effect.Effect<void, Unavailable> => onDisk("remove", path, () => rm(path))

const makeDirectory = (path: string): Effect.Effect<void, Unavailable> =>
  onDisk("create", path, async () => {
    const first = await mkdir(path, { recursive: true, mode: 0o755 })
    if (first === undefined) return
    for (let made = path; made.length >= first.length; made = dirname(made)) await syncDirectory(dirname(made))
  })

export interface Patience {
  readonly every: Duration.DurationInput
  readonly upTo: Duration.DurationInput
}

/** Runs `work` while holding the `flock` that Go takes for `path`. */
export const locked = <A>(
  path: string,
  { every, upTo }: Patience,
  work: Effect.Effect<A, StoreError>
): Effect.Effect<A, StoreError> =>
  Effect.gen(function* () {
    yield* makeDirectory(resolve(dirname(path)))
    const held = Effect.mapError(tryLock(`${path}.lock`), ({ message }) => new Unavailable({ reason: "File", message }))
    const schedule = Schedule.spaced(every).pipe(
      Schedule.upTo(upTo),
      Schedule.passthrough<number, Option.Option<A>, never>
    )
    const done = yield* Effect.repeat(Effect.scoped(Effect.whenEffect(work, held)), { schedule, until: Option.isSome })
    if (Option.isSome(done)) return done.value
    const message = `${path}.lock is still held by another writer after ${Duration.format(upTo)}. Nothing was changed.`
    return yield* new EnvelopeError({ reason: "Conflict", message })
  })
