import { combine, Journal, retryOnConflict, type VersionConflict } from "@countersign/ledger"
import { sha256, snapshotJson, systemActor, Unavailable } from "@countersign/model"
import type { Write } from "@countersign/sql"
import { type Duration, Effect } from "effect"
import { type Event, isErased, step } from "./Lifecycle.js"
import { Payloads, type Stored } from "./Payloads.js"
import { later, type Row, updateRow } from "./Rows.js"

// The jobs that carry contents from place to place. Each looks at how things stand and commits under the payload's
// stream version, so one that runs twice, late or beside an erasure changes nothing.

/** Fetches the contents that an entry declared by this hydrator's name and `key`. They must be JSON. */
export type Hydrator = (
  key: string,
  context: { readonly organizationId: string; readonly signal: AbortSignal }
) => Promise<unknown> | Effect.Effect<unknown, unknown>

type Job = Effect.Effect<void, Unavailable, Journal | Payloads>

const commit = (
  { stream }: Stored,
  row: Row,
  event: Event,
  writes: ReadonlyArray<Write>
): Effect.Effect<void, VersionConflict | Unavailable, Journal> =>
  Effect.flatMap(Journal, (journal) =>
    journal.commit(combine(step(stream, systemActor(row.organizationId), event), { entries: [], writes }))
  )

const hydratorTimeout: Duration.DurationInput = "1 minute"

/** What Node and most clients put on an error, and what `fetch` puts on its cause: a constant, and an HTTP status. */
const marksOf = (error: unknown): ReadonlyArray<string> => {
  const { code, status, statusCode } = Object(error) as Record<string, unknown>
  const answer = status ?? statusCode
  return [
    ...(typeof code === "string" && /^[A-Z][A-Z_]{1,63}$/.test(code) ? [code] : []),
    ...(typeof answer === "number" && /^[1-5]\d\d$/.test(String(answer)) ? [`status ${answer}`] : [])
  ]
}

/** A job's error is stored with the job, and a hydrator's may quote contents. So only its kind is passed on. */
const kindOf = (error: unknown): string => {
  if (!(error instanceof Error)) return ""
  const marks = [...new Set([error, error.cause].flatMap(marksOf))]
  return ` with ${error.name}${marks.length > 0 ? ` (${marks.join(", ")})` : ""}`
}

const fetchWith = (
  name: string,
  hydrator: Hydrator | undefined,
  key: string,
  organizationId: string
): Effect.Effect<string, Unavailable> => {
  const failure = (problem: string): Unavailable =>
    new Unavailable({ reason: "Sink", message: `Hydrator ${name} ${problem}.` })
  if (hydrator === undefined) return failure("is not in this worker's configuration")
  return Effect.tryPromise(async (signal) => hydrator(key, { organizationId, signal })).pipe(
    Effect.mapError(({ cause }) => cause),
    Effect.flatMap((value) =>
      Effect.isEffect(value) ? (value as Effect.Effect<unknown, unknown>) : Effect.succeed(value)
    ),
    Effect.catchAllDefect(Effect.fail),
    Effect.mapError((error) => failure(`failed${kindOf(error)}`)),
    Effect.timeoutFail({ duration: hydratorTimeout, onTimeout: () => failure("did not answer within a minute") }),
    Effect.flatMap((value) =>
      Effect.mapError(snapshotJson(value, { name: "contents" }), () => failure("gave no JSON within the payload limit"))
    )
  )
}

export const hydrate = (id: string, hydrators: Readonly<Record<string, Hydrator>>): Job =>
  Effect.gen(function* () {
    const payloads = yield* Payloads
    const stored = yield* payloads.load(id)
    const { row } = stored
    if (!row?.source || isErased(stored.stream.state)) return
    const { hydrator: name, key } = row.source
    const hydrator = Object.hasOwn(hydrators, name) ? hydrators[name] : undefined
    const { columns, hash } = payloads.encrypt(id, yield* fetchWith(name, hydrator, key, row.organizationId))
    const jobs = payloads.hasBucket ? [later("move", id)] : []
    yield* commit(stored, row, { _tag: "Hydrated", hash }, [updateRow(id, { ...columns, source: null }), ...jobs])
  }).pipe(retryOnConflict)

/** Each ciphertext has a name of its own, so a late upload never overwrites a newer one. */
const objectFor = (id: string, contents: Buffer): string => `${id}/${sha256(contents).slice(-16)}`

/** Moves ciphertext from the row to the bucket. If the row names an object already, a redaction has outdated it. */
export const move = (id: string): Job =>
  Effect.gen(function* () {
    const payloads = yield* Payloads
    const stored = yield* payloads.load(id)
    const { row } = stored
    if (!row?.contents || row.dataKey === null) return
    const bucket = yield* payloads.bucket
    const object = objectFor(id, row.contents)
    if (row.object !== null && row.object !== object) yield* bucket.remove(row.object)
    yield* bucket.put(object, row.contents)
    // If we lost to an erasure or a redaction, our upload's key is gone, and nothing else would ever remove it.
    const withdraw = Effect.flatMap(payloads.load(id), ({ row: now }) =>
      now?.object === object || (now?.dataKey && now.contents?.equals(row.contents as Buffer))
        ? Effect.void
        : bucket.remove(object)
    )
    yield* Effect.tapErrorTag(
      commit(stored, row, { _tag: "Moved" }, [updateRow(id, { contents: null, object })]),
      "VersionConflict",
      () => withdraw
    )
  }).pipe(retryOnConflict)

/** Removes a tombstoned payload's object. */
export const purge = (id: string): Job =>
  Effect.gen(function* () {
    const payloads = yield* Payloads
    const stored = yield* payloads.load(id)
    const { row } = stored
    if (!row?.object || stored.stream.state?.status !== "tombstoned") return
    yield* (yield* payloads.bucket).remove(row.object)
    yield* commit(stored, row, { _tag: "Purged" }, [updateRow(id, { object: null })])
  }).pipe(retryOnConflict)
