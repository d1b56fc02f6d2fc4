import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { ownSecret } from "@countersign/files"
import { InvalidConfig, Unavailable } from "@countersign/model"
import { Effect, Either, Redacted } from "effect"

export interface WrappedKey {
  readonly masterKeyId: string | null
  readonly dataKey: Buffer
}

/** The master keys. The first wraps, and any unwraps. With none, data keys are stored as they are. */
export interface Keyring {
  readonly currentId: string | null
  readonly has: (id: string) => boolean
  /** Where the embedded database keeps its own. */
  readonly file: string | undefined
  readonly wrap: (dataKey: Buffer) => WrappedKey
  /** Undefined when the wrapped key is damaged. */
  readonly unwrap: (key: WrappedKey) => Either.Either<Buffer | undefined, Unavailable>
}

const newMasterKey = (): string => randomBytes(32).toString("base64")

// RFC 3394 needs no nonce, so one master key can wrap any number of data keys.
const algorithm = "id-aes256-wrap"
const initialValue = Buffer.alloc(8, 0xa6)

const parse = (text: string): Either.Either<Buffer, InvalidConfig> => {
  if (/^[0-9a-f]{64}$/i.test(text)) return Either.right(Buffer.from(text, "hex"))
  if (/^[\w+/-]{43}=?$/.test(text)) return Either.right(Buffer.from(text, "base64"))
  const message = "A master key must be 32 random bytes in base64 or hex. `openssl rand -base64 32` makes one."
  return Either.left(new InvalidConfig({ message }))
}

const idOf = (key: Buffer): string => createHmac("sha256", key).update("countersign key id").digest("hex").slice(0, 12)

const keyringOf = (list: ReadonlyArray<Buffer>, file: string | undefined): Keyring => {
  const keys = new Map(list.map((key) => [idOf(key), key]))
  const [[currentId, current] = [null, undefined]] = keys
  return {
    currentId,
    file,
    has: (id) => keys.has(id),
    wrap: (dataKey) => ({
      masterKeyId: currentId,
      dataKey: current ? createCipheriv(algorithm, current, initialValue).update(dataKey) : dataKey
    }),
    unwrap: ({ masterKeyId, dataKey }) => {
      if (masterKeyId === null) return Either.right(dataKey)
      const key = keys.get(masterKeyId)
      if (key === undefined) {
        const message = `A payload is under master key ${masterKeyId}, which this process lacks. Put it in COUNTERSIGN_MASTER_KEY.`
        return Either.left(new Unavailable({ reason: "Key", message }))
      }
      return Either.right(
        Either.getOrUndefined(Either.try(() => createDecipheriv(algorithm, key, initialValue).update(dataKey)))
      )
    }
  }
}

const fileIn = (dataDir: string | undefined): string | undefined =>
  dataDir === undefined ? undefined : join(dataDir, "master.key")

/** Ends a sentence about the master key. */
export const noMasterKey = "none, so a dump can be read by anyone. Set COUNTERSIGN_MASTER_KEY."

/** `given` lists keys with commas or spaces between. The embedded database's own comes after them. */
export const loadKeyring = (
  given: string | Redacted.Redacted | undefined,
  dataDir: string | undefined
): Effect.Effect<Keyring, InvalidConfig | Unavailable> =>
  Effect.gen(function* () {
    const listed = (Redacted.isRedacted(given) ? Redacted.value(given) : (given ?? "")).split(/[\s,]+/).filter(Boolean)
    const file = fileIn(dataDir)
    const own = file === undefined ? [] : [yield* ownSecret(file, newMasterKey)]
    return keyringOf(yield* Either.all([...listed, ...own].map(parse)), file)
  })

/** The same, but it never makes the embedded database's key. */
export const peekKeyring: typeof loadKeyring = (given, dataDir) => {
  const file = fileIn(dataDir)
  return Effect.map(loadKeyring(given, file && existsSync(file) ? dataDir : undefined), (keyring) => ({
    ...keyring,
    file
  }))
}
