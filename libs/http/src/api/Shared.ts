import { PayloadReference, NullOrText, Text } from "@countersign/model/shapes"
import { Schema } from "effect"

// These give the shape of what travels. Lengths and other limits are the services' to check.

export {
  Approval,
  ApprovalPolicy,
  maybe,
  maybeText,
  NullOrText,
  PayloadReference,
  Principal,
  PrincipalType,
  Risk,
  Text,
  Time
} from "@countersign/model/shapes"

export const filter = Schema.optional(Text)

export const PayloadContents = Schema.Struct({
  reference: PayloadReference,
  status: Schema.Literal("found", "redacted", "erased", "pending", "missing", "altered"),
  contents: Schema.optional(Schema.Unknown)
}).annotations({ identifier: "PayloadContents" })

export const ById = Schema.Struct({ id: Text })

export const whole = (least: number, most: number): Schema.Schema<number> => {
  const description = `a whole number from ${least} to ${most}`
  return Schema.Number.annotations({ description }).pipe(
    Schema.filter((n) => Number.isInteger(n) && n >= least && n <= most, {
      description,
      jsonSchema: { type: "integer", minimum: least, maximum: most }
    })
  )
}

/** The same in a path or a query. */
export const wholeText = (least: number, most: number): Schema.Schema<number, string> =>
  Schema.transform(Text.annotations({ description: `a whole number from ${least} to ${most}` }), whole(least, most), {
    decode: (text) => (/^\d+$/.test(text) ? Number(text) : Number.NaN),
    encode: String
  })

/** Under the idle timeouts of common proxies. */
export const longestPollSeconds = 55

export const pageParams = {
  limit: Schema.optional(wholeText(1, 200)),
  cursor: filter,
  order: Schema.optional(Schema.Literal("asc", "desc"))
}

export const Page = <A, I>(
  item: Schema.Schema<A, I>
): Schema.Struct<{ data: Schema.Array$<Schema.Schema<A, I>>; nextCursor: typeof NullOrText }> =>
  Schema.Struct({ data: Schema.Array(item), nextCursor: NullOrText })

export const KeyHeader = Schema.Struct({ "idempotency-key": Schema.optional(Text) })
