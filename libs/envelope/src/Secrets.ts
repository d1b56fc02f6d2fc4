import { createReadStream } from "node:fs"
import { buffer } from "node:stream/consumers"
import { Array as Arr, Config, Effect, Either, Redacted } from "effect"
import { EnvelopeError, refuse } from "./Errors.js"
import { type Hmac, hmacWith } from "./Hmac.js"
import { decodeText } from "./StrictJson.js"

export type Secret = string | Redacted.Redacted<string>

/** Any of them verifies, and the first signs. */
export type Secrets = Secret | ReadonlyArray<Secret>

export type Keys = Arr.NonEmptyReadonlyArray<Hmac>

export const keysOf = (secrets: Secrets): Either.Either<Keys, EnvelopeError> => {
  const texts = [secrets].flat().map((secret) => (Redacted.isRedacted(secret) ? Redacted.value(secret) : secret))
  return Arr.isNonEmptyArray(texts) && texts.every((text) => typeof text === "string" && text !== "")
    ? Either.right(Arr.map(texts, (text) => hmacWith(text as string)))
    : refuse("MissingSecret", "At least one secret is required, and none may be empty.")
}

const maxFileBytes = 64 * 1024
const variable = "COUNTERSIGN_ENVELOPE_SECRET"

const missing = (message: string) => new EnvelopeError({ reason: "MissingSecret", message })
const environment = (name: string) => Effect.orElseSucceed(Config.string(name), () => "")

const fromFile = Effect.fnUntraced(function* (file: string) {
  const bytes = yield* Effect.tryPromise({
    try: (signal) => buffer(createReadStream(file, { end: maxFileBytes, signal })),
    catch: (error) => missing(`The secret file ${file} cannot be read (${(error as NodeJS.ErrnoException).code}).`)
  })
  if (bytes.length > maxFileBytes) return yield* missing(`The secret file ${file} is over ${maxFileBytes} bytes.`)
  const text = Either.getOrUndefined(decodeText(bytes))
  // NUL is how UTF-16 without a byte order mark shows.
  if (text === undefined || text.includes("\0")) return yield* missing(`The secret file ${file} is not UTF-8 text.`)
  const lines = text
    .replace(/^\uFEFF/, "")
    .split(/\r?\n/)
    .filter((line) => line.trim() !== "")
  return Arr.isNonEmptyArray(lines) ? lines : yield* missing(`The secret file ${file} holds no secret.`)
})

const fromEnvironment = Effect.gen(function* () {
  const file = yield* environment(`${variable}_FILE`)
  if (file !== "") return yield* fromFile(file)
  const current = yield* environment(variable)
  if (current === "") return yield* missing(`No secret is set. Set ${variable} or ${variable}_FILE.`)
  const previous = yield* environment(`${variable}_PREVIOUS`)
  return previous === "" ? Arr.make(current) : Arr.make(current, previous)
})

/**
 * The secrets in `file`, one a line, or else in the file that COUNTERSIGN_ENVELOPE_SECRET_FILE names, or else in
 * COUNTERSIGN_ENVELOPE_SECRET and COUNTERSIGN_ENVELOPE_SECRET_PREVIOUS. Spaces around a secret are part of it.
 */
export const loadSecrets = (
  options: { readonly file?: string | undefined } = {}
): Effect.Effect<Arr.NonEmptyReadonlyArray<Redacted.Redacted<string>>, EnvelopeError> =>
  Effect.map(options.file === undefined ? fromEnvironment : fromFile(options.file), (texts) =>
    Arr.map(texts, (text) => Redacted.make(text))
  )
