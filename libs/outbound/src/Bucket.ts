import { InvalidConfig, limits, Unavailable } from "@countersign/model"
import { AwsV4Signer } from "aws4fetch"
import { type Duration, Effect, Either, Redacted } from "effect"
import { type Answer, checkUrl, send } from "./Send.js"

export interface BucketOptions {
  /** Of the bucket, with any prefix: `https://my-bucket.s3.eu-west-1.amazonaws.com/audit`, or `https://host/bucket`. */
  readonly url: string
  /** The default is `AWS_REGION`, or else `us-east-1`. */
  readonly region?: string | undefined
  /** The default is `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`. */
  readonly credentials?:
    | Readonly<{ accessKeyId: string; secretAccessKey: string | Redacted.Redacted; sessionToken?: string | undefined }>
    | undefined
  /** For each request. The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/** Each call is one attempt. Keys are ours, and relative to the prefix. */
export interface Bucket {
  readonly put: (key: string, body: Uint8Array | string, contentType?: string) => Effect.Effect<void, Unavailable>
  /** Undefined when there is no such object. It reads no more than twice the limit of a payload. */
  readonly get: (key: string) => Effect.Effect<Buffer | undefined, Unavailable>
  /** Succeeds also when there is no such object. */
  readonly remove: (key: string) => Effect.Effect<void, Unavailable>
}

const fromEnvironment = (): BucketOptions["credentials"] => {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = process.env
  return accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN } : undefined
}

/** S3-compatible storage. */
export const bucket = (options: BucketOptions): Either.Either<Bucket, InvalidConfig> =>
  Either.gen(function* () {
    const base = yield* checkUrl("A bucket's url", options.url)
    const { accessKeyId, secretAccessKey, sessionToken } = yield* Either.fromNullable(
      options.credentials ?? fromEnvironment(),
      () => "A bucket needs credentials, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
    )
    const identity = {
      accessKeyId,
      secretAccessKey: typeof secretAccessKey === "string" ? secretAccessKey : Redacted.value(secretAccessKey),
      ...(sessionToken && { sessionToken }),
      region: options.region ?? (process.env.AWS_REGION || "us-east-1"),
      service: "s3",
      cache: new Map<string, ArrayBuffer>()
    }

    const request = (
      key: string,
      init: RequestInit,
      accept: ReadonlyArray<number>
    ): Effect.Effect<Answer, Unavailable> =>
      Effect.gen(function* () {
        const path = key.split("/").map(encodeURIComponent).join("/")
        const url = `${base.origin}${base.pathname.replace(/\/$/, "")}/${path}`
        const signer = new AwsV4Signer({ ...identity, url, method: init.method ?? "GET", headers: init.headers ?? {} })
        const signed = yield* Effect.promise(() => signer.sign())
        const limit = { timeout: options.timeout, accept, mostBytes: 2 * limits.payloadBytes }
        return yield* send(signed.url, { ...init, headers: signed.headers }, limit)
      })

    // A missing bucket is a 404 too, and must not pass for an object that is gone.
    const unlessAbsent = (key: string, method: string): Effect.Effect<Buffer | undefined, Unavailable> =>
      Effect.flatMap(request(key, { method }, [404]), ({ status, body }) => {
        if (status !== 404) return Effect.succeed(body)
        if (body.includes("<Code>NoSuchKey</Code>")) return Effect.succeed(undefined)
        return new Unavailable({ reason: "Sink", message: `${base.host} has no such bucket.` })
      })

    return {
      put: (key, body, contentType = "application/octet-stream") =>
        Effect.asVoid(request(key, { method: "PUT", body, headers: { "content-type": contentType } }, [])),
      get: (key) => unlessAbsent(key, "GET"),
      remove: (key) => Effect.asVoid(unlessAbsent(key, "DELETE"))
    } satisfies Bucket
  }).pipe(Either.mapLeft((message) => new InvalidConfig({ message })))
