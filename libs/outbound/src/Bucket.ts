import { createHash } from "node:crypto"
import { InvalidConfig, limits, type Probe, type Unavailable } from "@countersign/model"
import { AwsV4Signer } from "aws4fetch"
import { type Duration, Effect, Either } from "effect"
import { type BucketCredentials, credentialSource } from "./Credentials.js"
import { type Answer, checkUrl, defaultTimeout, send } from "./Send.js"

export interface BucketOptions {
  /** Of the bucket, with any prefix: `https://my-bucket.s3.eu-west-1.amazonaws.com/audit`, or `https://host/bucket`. */
  readonly url: string
  /** The default is `AWS_REGION`, or else `us-east-1`. */
  readonly region?: string | undefined
  /**
   * The default is `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`. A function, such as one of the
   * AWS SDK's providers, is called again before what it gave expires.
   */
  readonly credentials?: BucketCredentials | (() => BucketCredentials | Promise<BucketCredentials>) | undefined
  /** For each request, and for the credentials function. The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/** Each call is one attempt. Keys are ours, and relative to the prefix. */
export interface Bucket {
  readonly put: (key: string, body: Uint8Array | string, contentType?: string) => Effect.Effect<void, Unavailable>
  /** Undefined only when the store says that there is no such object. It reads at most twice a payload's limit. */
  readonly get: (key: string) => Effect.Effect<Buffer | undefined, Unavailable>
  /** Succeeds also when there is no such object. */
  readonly remove: (key: string) => Effect.Effect<void, Unavailable>
}

type Method = "GET" | "PUT" | "DELETE"

/** The rest of an error's body is left out: it can quote the request, with its session token. */
const codeOf = ({ body }: Answer): string | undefined =>
  /<Code>([\w.]{1,64})<\/Code>/.exec(body.toString("latin1", 0, 4096))?.[1]

const rights: Readonly<Record<Method, string>> = {
  // A 403 is never taken for an absence: it may as well hide a checkpoint that the log contradicts.
  GET: "Allow s3:GetObject, and s3:ListBucket on the bucket, without which S3 does not say that an object is missing.",
  PUT: "Allow s3:PutObject.",
  DELETE: "Allow s3:DeleteObject."
}

const staleCodes = ["ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId"]

const remedyFor = (code: string, method: Method): string | undefined => {
  if (staleCodes.includes(code)) return "The credentials are unknown there, or have expired."
  switch (code) {
    case "AccessDenied":
      return rights[method]
    case "SignatureDoesNotMatch":
      return "Check the secret access key."
    case "NoSuchBucket":
      return "There is no such bucket."
    case "AuthorizationHeaderMalformed":
    case "PermanentRedirect":
      return "Check the bucket's region, in its url and in AWS_REGION."
    case "RequestTimeTooSkewed":
      return "Set this machine's clock."
    default:
      return undefined
  }
}

const codeSentence = (code: string): string => `S3's code is ${code}.`

/** S3-compatible storage. */
export const bucket = (options: BucketOptions): Either.Either<Bucket, InvalidConfig> =>
  Either.gen(function* () {
    const base = yield* checkUrl("A bucket's url", options.url)
    const { timeout = defaultTimeout, region = process.env.AWS_REGION || "us-east-1" } = options
    const credentials = yield* credentialSource(options.credentials, timeout)

    const request = (
      method: Method,
      key: string,
      init: Pick<RequestInit, "body" | "headers"> = {}
    ): Effect.Effect<Answer, Unavailable> =>
      Effect.gen(function* () {
        const identity = yield* credentials.current
        const path = key.split("/").map(encodeURIComponent).join("/")
        const url = `${base.origin}${base.pathname.replace(/\/$/, "")}/${path}`
        const signer = new AwsV4Signer({ ...identity, region, service: "s3", url, method, headers: init.headers ?? {} })
        const signed = yield* Effect.promise(() => signer.sign())
        return yield* send(
          signed.url,
          { ...init, method, headers: signed.headers },
          {
            timeout,
            mostBytes: 2 * limits.payloadBytes,
            // A missing bucket is a 404 too, and must not pass for an object that is gone.
            accept: (answer) => method !== "PUT" && answer.status === 404 && codeOf(answer) === "NoSuchKey",
            explain: (answer) => {
              const code = codeOf(answer)
              if (code === undefined) return undefined
              if (staleCodes.includes(code)) credentials.refused(identity)
              return [codeSentence(code), remedyFor(code, method)].filter(Boolean).join(" ")
            }
          }
        )
      })

    return {
      put: (key, body, contentType = "application/octet-stream") =>
        Effect.suspend(() => {
          // Object Lock refuses a put without a checksum. This is the one that every compatible store knows.
          const headers = {
            "content-type": contentType,
            "content-md5": createHash("md5").update(body).digest("base64")
          }
          return Effect.asVoid(request("PUT", key, { body, headers }))
        }),
      get: (key) => Effect.map(request("GET", key), ({ status, body }) => (status === 404 ? undefined : body)),
      remove: (key) => Effect.asVoid(request("DELETE", key))
    } satisfies Bucket
  }).pipe(Either.mapLeft((message) => new InvalidConfig({ message })))

/**
 * Asks for an object that is not there. A bucket that is only written to may refuse that, and then it has at least
 * not objected to the credentials.
 */
export const probeBucket = (options: BucketOptions, { reads }: { readonly reads: boolean }): Probe =>
  Effect.gen(function* () {
    const { get } = yield* bucket(options)
    const { host } = new URL(options.url)
    const message = yield* Effect.as(get("countersign-probe"), `${host} has the bucket, and lets us read.`).pipe(
      Effect.catchIf(
        (error) => !reads && error.message.includes(codeSentence("AccessDenied")),
        () => Effect.succeed(`${host} answers, and denies a read, which a sink does not need.`)
      )
    )
    return { status: "ok", message: `${message} Writing was not tried.` }
  })
