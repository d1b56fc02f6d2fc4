import {
  decoder,
  type Draft,
  fingerprintJson,
  type Json,
  Identifier,
  type InvalidInput,
  maybe,
  ownWords,
  PayloadReference,
  Subject
} from "@countersign/model"
import type { Write } from "@countersign/sql"
import { Context, Either, Schema } from "effect"
import type { Change } from "./AppendStatement.js"

/** Contents that Countersign keeps outside the entry, encrypted, and can erase. */
export const Attachment = Schema.Struct({
  payloadKind: Identifier,
  schemaTag: maybe(Identifier),
  /** The default is `default`. */
  retentionPolicy: maybe(Identifier),
  /** Whose data it holds, beside the entry's target. These stay in the entry, so use ids and not names. */
  subjects: maybe(Schema.Array(Subject).pipe(Schema.maxItems(16))),
  /** JSON, which is stored in the entry's own statement. */
  contents: Schema.optional(Schema.Unknown),
  /** Or else where the worker is to fetch it from. */
  source: PayloadReference.fields.source
}).pipe(
  Schema.filter(
    ({ contents, source }) => (contents === undefined) !== !source || ownWords("must have either contents or source")
  )
)
export type Attachment = typeof Attachment.Type

/** How the ledger hands attachments to the payload store, which is built on it. */
export class Attachments extends Context.Tag("countersign/Attachments")<
  Attachments,
  {
    readonly stage: (
      entry: Draft,
      attachment: Attachment
    ) => Either.Either<{ readonly reference: PayloadReference; readonly writes: ReadonlyArray<Write> }, InvalidInput>
  }
>() {}

const decode = decoder(Schema.Struct({ attachments: Schema.Array(Attachment).pipe(Schema.maxItems(8)) }), "options")

/** A key is bound to the attachments too, so that a repeat with other contents is a conflict and loses nothing. */
export const attach = (
  store: Attachments["Type"],
  entry: Draft,
  given: ReadonlyArray<Attachment>
): Either.Either<Change, InvalidInput> =>
  Either.gen(function* () {
    const { attachments } = yield* decode({ attachments: given })
    const staged = yield* Either.all(attachments.map((attachment) => store.stage(entry, attachment)))
    const payloads = [...(entry.payloads ?? []), ...staged.map(({ reference }) => reference)]
    const idempotencyFingerprint =
      entry.idempotencyKey && fingerprintJson([entry.idempotencyFingerprint, attachments as Json])
    return {
      entries: [attachments.length === 0 ? entry : { ...entry, payloads, idempotencyFingerprint }],
      writes: staged.flatMap(({ writes }) => writes)
    }
  })
