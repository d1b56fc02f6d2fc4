import { join } from "node:path"
import { ownSecret } from "@countersign/files"
import { InvalidConfig } from "@countersign/model"
import { generateKey, readSigningKeys, type SigningKey, trustedKeys } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Context, Effect, Either, Layer, Redacted } from "effect"

export interface SigningOptions {
  /** Signs the log's checkpoints. Several, with commas between, all sign. The default is `COUNTERSIGN_SIGNING_KEY`. */
  readonly signingKey?: string | Redacted.Redacted | undefined
}

export const defaultKeyName = "countersign"

export const signingKeyFile = (dataDir: string): string => join(dataDir, "signing.key")

/** Ends a sentence about a checkpoint. */
export const unsignedCheckpoints = "unsigned. Set COUNTERSIGN_SIGNING_KEY for the workers."

/** This process's keys. They are read when they are wanted, since few commands need them. */
export class SigningKeys extends Context.Tag("countersign/SigningKeys")<
  SigningKeys,
  {
    readonly load: Effect.Effect<ReadonlyArray<SigningKey>, InvalidConfig>
    /** Those of `load`, and those in `COUNTERSIGN_PUBLIC_KEY`. Only keys that parse, so a misplaced secret is not among them. */
    readonly knownPublic: Effect.Effect<ReadonlyArray<string>>
  }
>() {}

export const signingKeysLayer = ({ signingKey }: SigningOptions): Layer.Layer<SigningKeys, never, Database> =>
  Layer.effect(
    SigningKeys,
    Effect.map(Database, ({ dataDir }) => {
      const load = Effect.gen(function* () {
        const given = Redacted.isRedacted(signingKey) ? Redacted.value(signingKey) : signingKey
        const text =
          (given ?? process.env.COUNTERSIGN_SIGNING_KEY)?.trim() ||
          (dataDir === undefined
            ? ""
            : yield* ownSecret(signingKeyFile(dataDir), () => generateKey(defaultKeyName).signingKey))
        return yield* Either.mapLeft(readSigningKeys(text), (message) => ({ message }))
      }).pipe(Effect.mapError(({ message }) => new InvalidConfig({ message })))
      const knownPublic = Effect.map(
        Effect.orElseSucceed(load, () => []),
        (own) => {
          const named = Either.getOrElse(trustedKeys({ keys: process.env.COUNTERSIGN_PUBLIC_KEY }), () => [])
          return [...new Set([...own.map((key) => key.public), ...named].map(({ text }) => text))]
        }
      )
      return { load, knownPublic }
    })
  )
