import { type InvalidInput, toInvalidInput } from "@countersign/model"
import { Effect, JSONSchema, Option, type ParseResult, Schema } from "effect"
import { secretsInSchema } from "./Secrets.js"
import type { InputCodec, OutputCodec, ToJsonSchema } from "./Tool.js"

const invalid = (error: ParseResult.ParseError): InvalidInput => toInvalidInput(error.issue, "input")

const jsonSchemaOf =
  <A, I>(schema: Schema.Schema<A, I>): ToJsonSchema =>
  () =>
    Option.getOrUndefined(
      Option.liftThrowable(() => JSONSchema.make(schema, { target: "jsonSchema2020-12" }))()
    ) as ReturnType<ToJsonSchema>

const described = <A, I>(schema: Schema.Schema<A, I>): Pick<InputCodec, "jsonSchema" | "secretFields"> => ({
  jsonSchema: jsonSchemaOf(schema),
  secretFields: () => secretsInSchema(schema.ast)
})

export const inputCodec = <A, I>(schema: Schema.Schema<A, I>): InputCodec => {
  // A field that the schema ignored would be in no fingerprint, and the caller would think that it had counted.
  const decode = Schema.decodeUnknown(schema, { onExcessProperty: "error" })
  const encode = Schema.encode(schema)
  return {
    ...described(schema),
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
    : { ...described(schema), encode: Schema.encodeUnknown(schema), decode: Schema.decodeUnknown(schema) }
