import { fold, Journal, type Loaded, streamOf } from "@countersign/ledger"
import {
  type InvalidConfig,
  type Json,
  newId,
  parseExact,
  type PayloadReference,
  RawJson,
  Unavailable
} from "@countersign/model"
import { type Bucket, bucket, type BucketOptions } from "@countersign/outbound"
import { Database, type DatabaseService, type Write } from "@countersign/sql"
import { Context, Effect, Layer, Option, type Redacted, Runtime } from "effect"
import { type Opened, seal, unseal } from "./Cipher.js"
import { type Keyring, loadKeyring } from "./Keyring.js"
import { isErased, type PayloadState, payloadStates } from "./Lifecycle.js"
import { readKeyProblem, RefusesWrongKey } from "./MasterKeys.js"
import { idOf, insertRow, later, prefix, type Row, rowColumns } from "./Rows.js"

export interface PayloadOptions {
  /** Wraps the data keys. Of several, with commas between, the first is current. The default is `COUNTERSIGN_MASTER_KEY`. */
  readonly masterKey?: string | Redacted.Redacted | undefined
  /** Where the worker moves contents. The default is the URL in `COUNTERSIGN_PAYLOAD_BUCKET`. Null leaves them in Postgres. */
  readonly payloadBucket?: BucketOptions | null | undefined
}

export interface Description {
  readonly organizationId: string
  readonly payloadKind: string
  readonly schemaTag: string | null
  readonly retentionPolicy: string
  readonly subjects: ReadonlyArray<string>
}

export interface Staged {
  /** Goes into the entry. */
  readonly reference: PayloadReference
  /** Go into the entry's statement. */
  readonly writes: ReadonlyArray<Write>
}

/** A value is as `parseExact` gives it. */
export type Retained<Value = Json> = Readonly<
  | { _tag: "Found"; value: Value }
  | { _tag: "Redacted"; value: Value }
  | { _tag: "Erased" | "Pending" | "Missing" | "Altered" }
>

/** Each completes a sentence about contents that cannot be given as they were. */
export const whyNotWhole: Readonly<Record<Exclude<Retained["_tag"], "Found">, string>> = {
  Redacted: "was redacted",
  Erased: "was erased",
  Pending: "has not been fetched yet",
  Missing: "is not kept here",
  Altered: "does not match its recorded hash"
}

export interface Stored {
  readonly stream: Loaded<PayloadState>
  readonly row: Row | undefined
}

export interface PayloadsService {
  readonly keyring: Keyring
  /** Logs, once, that the process started without a master key that the ledger needs. */
  readonly warnOfKeys: () => void
  readonly hasBucket: boolean
  readonly bucket: Effect.Effect<Bucket, Unavailable>
  /** `json` must be within the payload limit. */
  readonly stage: (description: Description, json: string | Buffer) => Staged
  /** For contents that a hydrator will fetch. */
  readonly declare: (description: Description, source: NonNullable<Row["source"]>, entryId: string) => Staged
  /** The columns that hold `json` under a new data key, and its hash. */
  readonly encrypt: (id: string, json: string | Buffer) => { readonly columns: Partial<Row>; readonly hash: string }
  /** Undefined when the row's contents are gone or damaged. */
  readonly decrypt: (row: Row) => Effect.Effect<Opened | undefined, Unavailable>
  /** The stream is read first, so a change that is decided from the two cannot commit unless the row was current. */
  readonly load: (id: string) => Effect.Effect<Stored, Unavailable>
  /** Contents are returned only if they match a hash in the ledger. */
  readonly read: (organizationId: string, reference: PayloadReference) => Effect.Effect<Retained, Unavailable>
  /** The same, as the bytes that were kept. */
  readonly readRaw: (
    organizationId: string,
    reference: PayloadReference
  ) => Effect.Effect<Retained<RawJson>, Unavailable>
  /** A read for each reference, with one statement for them all. Large contents are fetched only as their read runs. */
  readonly readPage: PageRead<Json>
  /** The same, as the bytes that were kept, with their salts. */
  readonly openPage: PageRead<Opened>
}

type PageRead<Value> = (
  organizationId: string,
  references: ReadonlyArray<PayloadReference>
) => Effect.Effect<ReadonlyArray<Effect.Effect<Retained<Value>, Unavailable>>, Unavailable>

/** Retained contents, as Countersign's own services see them. It checks no one's right, and is never exported. */
export class Payloads extends Context.Tag("countersign/Payloads")<Payloads, PayloadsService>() {}

/** With the version that the payload's stream had at the same moment. Most payloads have no events. */
type VersionedRow = Row & { readonly version: number }

/** Larger contents are left out of a page, so that a page's size has a bound. */
const pagedBytes = 16 * 1024

const parsed = ({ json }: Opened): Json => parseExact(json.toString()) as Json

const noBucket = (): Unavailable =>
  new Unavailable({
    reason: "Sink",
    message: "Payloads are kept in a bucket. Set COUNTERSIGN_PAYLOAD_BUCKET for this process."
  })

export const payloadBucketOf = ({ payloadBucket }: PayloadOptions): BucketOptions | undefined => {
  const url = process.env.COUNTERSIGN_PAYLOAD_BUCKET
  return payloadBucket === null ? undefined : (payloadBucket ?? (url ? { url } : undefined))
}

/** A process with a key is told at once. One with none may only list or approve, and is told when it would matter. */
const checkKeys = (database: DatabaseService, keyring: Keyring): Effect.Effect<() => void, Unavailable> =>
  Effect.gen(function* () {
    let untold = yield* readKeyProblem(database, keyring).pipe(
      // A role that may not see payloads can neither read nor write one.
      Effect.catchIf(
        ({ message }) => message.includes("(42501)"),
        () => Effect.succeed(undefined)
      )
    )
    if (untold?.isWrong && (yield* RefusesWrongKey)) {
      return yield* new Unavailable({ reason: "Key", message: untold.message })
    }
    const run = Runtime.runSync(yield* Effect.runtime())
    const warn = (): void => {
      if (untold) run(Effect.logWarning(untold.message))
      untold = undefined
    }
    if (keyring.currentId !== null) warn()
    return warn
  })

const make = Effect.fnUntraced(function* (options: PayloadOptions) {
  const database = yield* Database
  const journal = yield* Journal
  const keyring = yield* loadKeyring(options.masterKey ?? process.env.COUNTERSIGN_MASTER_KEY, database.dataDir)
  const bucketOptions = payloadBucketOf(options)
  const store = bucketOptions && (yield* bucket(bucketOptions))
  const theBucket = store ? Effect.succeed(store) : Effect.failSync(noBucket)
  const warnOfKeys = yield* checkKeys(database, keyring)

  const encrypt: PayloadsService["encrypt"] = (id, json) => {
    warnOfKeys()
    const { dataKey, contents, hash } = seal(id, json)
    return { columns: { contents, ...keyring.wrap(dataKey) }, hash }
  }

  const begin = (
    id: string,
    { organizationId, payloadKind, schemaTag, retentionPolicy, subjects }: Description,
    facts: Partial<PayloadReference>,
    columns: Partial<Row>,
    jobs: ReadonlyArray<Write>
  ): Staged => {
    return {
      reference: { payloadKind, schemaTag, retentionPolicy, subjects, storageRef: prefix + id, ...facts },
      writes: [insertRow({ id, organizationId, subjects, retentionPolicy, ...columns }), ...jobs]
    }
  }

  const decrypt: PayloadsService["decrypt"] = ({ id, masterKeyId, dataKey, contents, object }) =>
    Effect.gen(function* () {
      const key = dataKey && (yield* keyring.unwrap({ masterKeyId, dataKey }))
      const sealed = key && (contents ?? (object === null ? null : yield* (yield* theBucket).get(object)))
      return key && sealed ? Option.getOrUndefined(unseal(id, key, sealed)) : undefined
    })

  const rowOf = (id: string): Effect.Effect<VersionedRow | undefined, Unavailable> =>
    Effect.map(
      database.prepared<VersionedRow>(
        `select ${rowColumns}, (select coalesce(max(stream_version), 0) from countersign.entries where stream = $2) as version
         from countersign.payloads as p where id = $1`,
        [id, streamOf(payloadStates, id)]
      ),
      ([row]) => row
    )

  const streamOfPayload = (id: string): Effect.Effect<Loaded<PayloadState>, Unavailable> =>
    Effect.map(journal.read(streamOf(payloadStates, id)), (history) => fold(payloadStates, id, history))

  const read = <Value>(
    valueOf: (opened: Opened) => Value,
    organizationId: string,
    reference: PayloadReference,
    loaded?: VersionedRow
  ): Effect.Effect<Retained<Value>, Unavailable> =>
    Effect.gen(function* () {
      const id = idOf(reference)
      if (id === undefined) return { _tag: "Missing" }
      for (let row = loaded ?? (yield* rowOf(id)); ;) {
        if (row?.organizationId !== organizationId) return { _tag: "Missing" }
        const state = row.version === 0 ? undefined : (yield* streamOfPayload(id)).state
        if (isErased(state)) return { _tag: "Erased" }
        if (row.source !== null) return { _tag: "Pending" }
        const plain = yield* decrypt(row)
        if (plain !== undefined && plain.hash === (state?.hash ?? reference.hash)) {
          return { _tag: state?.status === "redacted" ? "Redacted" : "Found", value: valueOf(plain) }
        }
        // A mismatch may be no more than a redaction that landed between two of these reads.
        const { version }: { version: number } = row
        row = yield* rowOf(id)
        if (row?.version === version) return { _tag: "Altered" }
      }
    })

  const pageOf =
    <Value>(valueOf: (opened: Opened) => Value): PageRead<Value> =>
    (organizationId, references) =>
      Effect.map(
        database.query<VersionedRow>(
          `select ${rowColumns},
           (select coalesce(max(stream_version), 0) from countersign.entries where stream = $2 || p.id) as version
         from countersign.payloads as p where id = any($1::uuid[]) and coalesce(octet_length(contents), 0) <= $3`,
          [references.flatMap((each) => idOf(each) ?? []), streamOf(payloadStates, ""), pagedBytes]
        ),
        (rows) => {
          const byId = new Map<string | undefined, VersionedRow>(rows.map((row) => [row.id, row]))
          return references.map((each) => read(valueOf, organizationId, each, byId.get(idOf(each))))
        }
      )

  return Payloads.of({
    keyring,
    warnOfKeys,
    hasBucket: store !== undefined,
    bucket: theBucket,
    encrypt,
    decrypt,
    read: (organizationId, reference) => read(parsed, organizationId, reference),
    readRaw: (organizationId, reference) =>
      read(({ json }) => RawJson.from(json) as RawJson, organizationId, reference),
    readPage: pageOf(parsed),
    openPage: pageOf((opened) => opened),
    stage: (description, json) => {
      const id = newId()
      const { columns, hash } = encrypt(id, json)
      return begin(id, description, { hash }, columns, store ? [later("move", id)] : [])
    },
    declare: (description, source, entryId) => {
      const id = newId()
      return begin(id, description, { source }, { source }, [
        later("hydrate", id, { entryId, organizationId: description.organizationId })
      ])
    },
    load: (id) => Effect.all({ stream: streamOfPayload(id), row: rowOf(id) })
  })
})

export const payloadsLayer = (
  options: PayloadOptions
): Layer.Layer<Payloads, InvalidConfig | Unavailable, Database | Journal> => Layer.effect(Payloads, make(options))
