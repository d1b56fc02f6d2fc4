import { decoder, InvalidConfig } from "@countersign/model"
import { Either, Schema } from "effect"

export const Bytes = Schema.optional(
  Schema.Int.pipe(Schema.greaterThanOrEqualTo(1024)).annotations({ description: "a whole number of bytes, from 1024" })
)

/** Checks those of a sink's options that are its own. */
export const checkOptions = <A, I>(schema: Schema.Schema<A, I>, options: I): Either.Either<A, InvalidConfig> =>
  Either.mapLeft(decoder(schema, "options")(options), ({ message }) => new InvalidConfig({ message }))

export const defaultBodyBytes = 1024 * 1024
