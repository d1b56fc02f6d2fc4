import { join } from "node:path"
import { ownSecret } from "@countersign/files"
import { InvalidConfig } from "@countersign/model"
import { generateKey, readSigningKeys, type SigningKey } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Context, Effect, Either, Layer, Redacted } from "effect"

export interface SigningOptions {
  /** Signs the log's checkpoints. Several, with commas between, all sign. The default is `COUNTERSIGN_SIGNING_KEY`. */
  readonly signingKey?: string | Redacted.Redacted | undefined
}

export const defaultKeyName = "countersign"

/** This process's keys. They are read when they are wanted, since few commands need them. */
export class SigningKeys extends Context.Tag("countersign/SigningKeys")<
  SigningKeys,
  { readonly load: Effect.Effect<ReadonlyArray<SigningKey>, InvalidConfig> }
>() {}

export const signingKeysLayer = ({ signingKey }: SigningOptions): Layer.Layer<SigningKeys, never, Database> =>
  Layer.effect(
    SigningKeys,
    Effect.map(Database, ({ dataDir }) => ({
      load: Effect.gen(function* () {
        const given = Redacted.isRedacted(signingKey) ? Redacted.value(signingKey) : signingKey
        const text =
          (given ?? process.env.COUNTERSIGN_SIGNING_KEY)?.trim() ||
          (dataDir === undefined
            ? ""
            : yield* ownSecret(join(dataDir, "signing.key"), () => generateKey(defaultKeyName).signingKey))
        return yield* Either.mapLeft(readSigningKeys(text), (message) => ({ message }))
      }).pipe(Effect.mapError(({ message }) => new InvalidConfig({ message })))
    }))
  )
