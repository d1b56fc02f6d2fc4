import { Unavailable } from "@countersign/model"
import { Clock, Duration, Effect, Either, Redacted, Schema } from "effect"

export interface BucketCredentials {
  readonly accessKeyId: string
  readonly secretAccessKey: string | Redacted.Redacted
  readonly sessionToken?: string | undefined
  /** Heeded when a function gives them. */
  readonly expiration?: Date | undefined
}

/** What signs a request. */
export interface Identity {
  readonly accessKeyId: string
  readonly secretAccessKey: string
  readonly sessionToken?: string
  /** The signer's derived keys. They go with the secret that they came from. */
  readonly cache: Map<string, ArrayBuffer>
}

export interface CredentialSource {
  readonly current: Effect.Effect<Identity, Unavailable>
  /** The store has refused these, so the next request asks for others. */
  readonly refused: (identity: Identity) => void
}

const identityOf = ({ accessKeyId, secretAccessKey, sessionToken }: BucketCredentials): Identity => ({
  accessKeyId,
  secretAccessKey: typeof secretAccessKey === "string" ? secretAccessKey : Redacted.value(secretAccessKey),
  ...(sessionToken && { sessionToken }),
  cache: new Map()
})

// Anything else in a header makes the signer throw an error that quotes it.
const HeaderText = Schema.String.pipe(Schema.pattern(/^[\x20-\x7e]*$/))

const isCredentials = Schema.is(
  Schema.Struct({
    accessKeyId: HeaderText.pipe(Schema.minLength(1)),
    secretAccessKey: Schema.Union(Schema.NonEmptyString, Schema.RedactedFromSelf(Schema.NonEmptyString)),
    sessionToken: Schema.optional(Schema.NullOr(HeaderText)),
    expiration: Schema.optional(Schema.ValidDateFromSelf)
  })
)

const shape = "accessKeyId and secretAccessKey as text, and perhaps a sessionToken and a Date as expiration"

/** How long before their end credentials are renewed, and how often those that have no end. */
const renewalMillis = Duration.toMillis("5 minutes")
/** The least time between two questions, while the last answer is still good. */
const pauseMillis = Duration.toMillis("10 seconds")

const failure = (problem: string): Unavailable =>
  new Unavailable({ reason: "Sink", message: `The bucket's credentials function ${problem}.` })

const renewing = (provide: () => unknown, timeout: Duration.DurationInput): CredentialSource => {
  let held: { readonly identity: Identity; readonly endsAt: number; renewAt: number } | undefined
  let asking: Promise<Either.Either<Identity, Unavailable>> | undefined

  const ask = Effect.gen(function* () {
    const given = yield* Effect.tryPromise({
      try: async () => provide(),
      // Its message may quote a secret, as when a helper program's output cannot be parsed.
      catch: (error) => failure(`failed${error instanceof Error ? ` with ${error.name}` : ""}`)
    })
    if (!isCredentials(given)) return yield* failure(`must give ${shape}`)
    const now = yield* Clock.currentTimeMillis
    const endsAt = given.expiration?.getTime() ?? Infinity
    if (endsAt <= now) return yield* failure(`gave some that expired at ${new Date(endsAt).toISOString()}`)
    const renewAt = given.expiration ? Math.max(endsAt - renewalMillis, now + pauseMillis) : now + renewalMillis
    held = { identity: identityOf(given as BucketCredentials), endsAt, renewAt }
    return held.identity
  }).pipe(
    Effect.timeoutFail({
      duration: timeout,
      onTimeout: () => failure(`did not answer within ${Duration.format(timeout)}`)
    })
  )

  return {
    current: Effect.clockWith((clock) => {
      const [now, last] = [clock.unsafeCurrentTimeMillis(), held]
      const isGood = last !== undefined && now < last.endsAt
      if (isGood && now < last.renewAt) return Effect.succeed(last.identity)
      if (isGood) last.renewAt = now + pauseMillis
      // On a fiber of its own, so that a caller who gives up takes the answer from no one else.
      const answer = (asking ??= Effect.runPromise(Effect.either(Effect.withClock(ask, clock))).finally(
        () => (asking = undefined)
      ))
      return isGood ? Effect.succeed(last.identity) : Effect.flatten(Effect.promise(() => answer))
    }),
    refused: (identity) => {
      if (held?.identity === identity) held = undefined
    }
  }
}

const fromEnvironment = (): BucketCredentials | undefined => {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = process.env
  return accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN } : undefined
}

/** A function is first called by the first request, and a wait for it ends after `timeout`. */
export const credentialSource = (
  option: BucketCredentials | (() => unknown) | undefined,
  timeout: Duration.DurationInput
): Either.Either<CredentialSource, string> => {
  const given = option ?? fromEnvironment()
  if (typeof given === "function") return Either.right(renewing(given, timeout))
  if (given === undefined) {
    return Either.left("A bucket needs credentials, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
  }
  // A secret that was saved to a file often ends in a line break, which a header drops.
  const fixed = { ...given, sessionToken: given.sessionToken?.trim(), expiration: undefined }
  return isCredentials(fixed)
    ? Either.right({ current: Effect.succeed(identityOf(fixed)), refused: () => {} })
    : Either.left("A bucket's credentials must be a function, or accessKeyId and secretAccessKey as text on one line.")
}
