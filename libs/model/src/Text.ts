import { Schema } from "effect"
import { ownWords } from "./Decode.js"
import { isUuid } from "./Ids.js"
import { formatBytes, limits } from "./Limits.js"

const storableText = (limit: number, mayBeEmpty: boolean): Schema.Schema<string> =>
  Schema.String.pipe(
    Schema.filter((text) => {
      if (text.length > limit || Buffer.byteLength(text) > limit) {
        return ownWords(`is longer than the limit of ${formatBytes(limit)}`)
      }
      if (!mayBeEmpty && text.trim() === "") return ownWords("must not be empty")
      if (text.includes("\u0000")) return ownWords("holds a NUL character, which Postgres cannot store")
      return text.isWellFormed() || ownWords("holds a lone surrogate, which is not valid Unicode")
    })
  )

export const Identifier: Schema.Schema<string> = storableText(limits.identifierBytes, false)

/** Whose data a payload holds, as `type:id`. */
export const Subject: Schema.Schema<string> = storableText(2 * limits.identifierBytes + 1, false).pipe(
  Schema.filter((text) => /.:./s.test(text) || ownWords("must be TYPE:ID, such as person:123"))
)

/** A line or two for people to read. */
export const Summary: Schema.Schema<string> = storableText(limits.summaryBytes, true)

export const EntryId: Schema.Schema<string> = Schema.Lowercase.pipe(
  Schema.filter((text) => isUuid(text) || ownWords("must be the id of an entry, which is a UUID"))
)

/** An optional field, where null means the same as leaving it out. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>): Schema.optional<Schema.NullOr<Schema.Schema<A, I>>> =>
  Schema.optional(Schema.NullOr(schema))
