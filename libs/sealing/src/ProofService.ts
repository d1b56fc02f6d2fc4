import { EntryFilter } from "@countersign/ledger"
import {
  decoder,
  defaultOrganization,
  EntryId,
  InvalidInput,
  maybe,
  ownWords,
  traced,
  type NotFound,
  type Unavailable
} from "@countersign/model"
import {
  type Bundle,
  consistencyFormat,
  type ConsistencyProof,
  NotProved,
  readCheckpoint,
  whyNotExtended,
  writeNote
} from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Context, Effect, Either, Layer, Schema, Struct } from "effect"
import { audit, type Verification, type VerifyOptions } from "./Audit.js"
import { makeBundle, readLog } from "./Bundles.js"
import { extensionOf } from "./Extension.js"

const BundleQuery = Schema.Struct({
  entryId: maybe(EntryId),
  ...Struct.pick(EntryFilter.fields, "targetType", "targetId", "approvalId", "organizationId", "from", "to")
}).pipe(
  Schema.filter(
    ({ entryId, approvalId, targetType, targetId }) =>
      (!targetType === !targetId && [entryId, approvalId, targetId].filter(Boolean).length === 1) ||
      ownWords("must name one of an entryId, an approvalId, or a targetType and targetId")
  )
)
export type BundleQuery = typeof BundleQuery.Encoded

const ConsistencyQuery = Schema.Struct({
  /** The text of a checkpoint. */
  older: Schema.String,
  /** The default is the latest. */
  newer: maybe(Schema.String)
})
export type ConsistencyQuery = typeof ConsistencyQuery.Encoded

export interface ProofServiceShape {
  /** The latest, as a signed note. */
  readonly checkpoint: () => Effect.Effect<string, Unavailable>
  /** The sealed entries of one target or approval, or one entry. While none is sealed, the reason is `Unsealed`. */
  readonly bundle: (query: BundleQuery) => Effect.Effect<Bundle, InvalidInput | NotFound | Unavailable>
  /** That the log only grew between two checkpoints. NotProved if either is not of this log's history. */
  readonly consistency: (
    query: ConsistencyQuery
  ) => Effect.Effect<ConsistencyProof, InvalidInput | NotProved | Unavailable>
  /** Reads every entry of every organization. Tampering is in the result; NotProved is about the options. */
  readonly verify: (options?: VerifyOptions) => Effect.Effect<Verification, InvalidInput | NotProved | Unavailable>
}

/** Evidence from the Merkle log, which `countersign/proof` checks with no database. */
export class ProofService extends Context.Tag("countersign/ProofService")<ProofService, ProofServiceShape>() {}

const decodeBundle = decoder(BundleQuery, "The query")
const decodeConsistency = decoder(ConsistencyQuery, "The query")

// A misspelt option would otherwise switch a check off.
const checkOptions = decoder(
  Schema.partial(
    Schema.Struct({
      keys: Schema.Union(Schema.String, Schema.Array(Schema.String)),
      checkpoint: Schema.String,
      onProgress: Schema.Unknown
    })
  ),
  "options"
)

const given = (text: string, field: string) =>
  Either.mapLeft(readCheckpoint(text, `The ${field} checkpoint`), ({ message }) => new InvalidInput({ field, message }))

export const proofsLayer: Layer.Layer<ProofService, never, Database> = Layer.effect(
  ProofService,
  Effect.map(Database, (database) => ({
    checkpoint: () => Effect.map(readLog(database), ({ checkpoint }) => writeNote(checkpoint)),

    bundle: (query) =>
      Effect.flatMap(decodeBundle(query), ({ entryId, organizationId, ...filter }) =>
        makeBundle(database, {
          entryId: entryId ?? undefined,
          filter: { ...filter, organizationId: organizationId ?? defaultOrganization }
        })
      ).pipe(traced("ProofService.bundle")),

    consistency: (query) =>
      Effect.gen(function* () {
        const asked = yield* decodeConsistency(query)
        const older = yield* given(asked.older, "older")
        const { head, checkpoint } = yield* readLog(database)
        const newer = typeof asked.newer === "string" ? yield* given(asked.newer, "newer") : checkpoint
        if (older.size > newer.size && newer !== checkpoint) {
          return yield* new InvalidInput({ field: "older", message: "The older checkpoint is the larger of the two." })
        }
        const size = Math.min(newer.size, head.size)
        const { root, proofFrom } = yield* extensionOf(database, head, [older], size)
        const problem = whyNotExtended(newer, { origin: head.origin, size, root }, [])
        if (problem !== undefined) return yield* new NotProved({ message: `The newer checkpoint ${problem}.` })
        const proof = yield* Either.mapLeft(
          proofFrom(older),
          (why) => new NotProved({ message: `The older checkpoint ${why}.` })
        )
        return {
          format: consistencyFormat,
          older: writeNote(older),
          newer: writeNote(newer),
          proof: proof.map((node) => node.toString("base64"))
        } as const
      }).pipe(traced("ProofService.consistency")),

    verify: (options = {}) =>
      Effect.zipRight(checkOptions(options), audit(database, options)).pipe(traced("ProofService.verify"))
  }))
)
