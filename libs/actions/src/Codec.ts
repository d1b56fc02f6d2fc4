import { type InvalidInput, toInvalidInput } from "@countersign/model"
import { Effect, type ParseResult, Schema } from "effect"
import type { InputCodec, OutputCodec } from "./Tool.js"

const invalid = (error: ParseResult.ParseError): InvalidInput => toInvalidInput(error.issue, "input")

export const inputCodec = <A, I>(schema: Schema.Schema<A, I>): InputCodec => {
  // A field that the schema ignored would be in no fingerprint, and the caller would think that it had counted.
  const decode = Schema.decodeUnknown(schema, { onExcessProperty: "error" })
  const encode = Schema.encode(schema)
  return {
    parse: (raw) =>
      decode(raw).pipe(
        Effect.flatMap((parsed) => Effect.map(encode(parsed), (encoded) => ({ parsed, encoded }))),
        Effect.mapError(invalid)
      ),
    decode: (encoded) => Effect.mapError(decode(encoded), invalid)
  }
}

export const outputCodec = <A, I>(schema: Schema.Schema<A, I> | undefined): OutputCodec =>
  schema === undefined
    ? { encode: Effect.succeed, decode: Effect.succeed }
    : { encode: Schema.encodeUnknown(schema), decode: Schema.decodeUnknown(schema) }
