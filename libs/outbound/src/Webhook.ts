import { createHmac } from "node:crypto"
import { InvalidConfig, type Probe, type Unavailable } from "@countersign/model"
import { Clock, type Duration, Effect, Either, Redacted } from "effect"
import { probeUrl } from "./Probe.js"
import { checkUrl, send } from "./Send.js"

export interface WebhookOptions {
  readonly url: string
  /**
   * `whsec_` and base64, as in Standard Webhooks. Several, separated by spaces, all sign, so that one can be rotated.
   * The default is `COUNTERSIGN_WEBHOOK_SECRET`.
   */
  readonly secret?: string | Redacted.Redacted | undefined
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/** Posts JSON once. `id` must be the same for every attempt at one message. */
export type Webhook = (id: string, json: string) => Effect.Effect<void, Unavailable>

const keysOf = (secret: string): Either.Either<ReadonlyArray<Buffer>, string> => {
  const encoded = secret
    .trim()
    .split(/\s+/)
    .map((each) => each.replace(/^whsec_/, ""))
  return encoded.every((each) => /^[A-Za-z0-9+/]{22,}={0,2}$/.test(each))
    ? Either.right(encoded.map((each) => Buffer.from(each, "base64")))
    : Either.left(
        "A webhook needs a secret, or COUNTERSIGN_WEBHOOK_SECRET: whsec_ and the base64 of at least 24 random bytes."
      )
}

const signature = (keys: ReadonlyArray<Buffer>, id: string, seconds: number, json: string): string =>
  keys
    .map((key) => `v1,${createHmac("sha256", key).update(`${id}.${seconds}.`).update(json).digest("base64")}`)
    .join(" ")

const secretOf = ({ secret = process.env.COUNTERSIGN_WEBHOOK_SECRET ?? "" }: WebhookOptions): string =>
  typeof secret === "string" ? secret : Redacted.value(secret)

/** A secret of 16 bytes has always been taken, and still is. */
const weakSecretWarning = (options: WebhookOptions): string | undefined =>
  Either.getOrUndefined(keysOf(secretOf(options)))?.some(({ length }) => length < 24)
    ? `A secret of the webhook at ${URL.parse(options.url)?.host} is shorter than the 24 bytes that Standard Webhooks asks for. Rotate to a longer one: whsec_ and the output of \`openssl rand -base64 32\`.`
    : undefined

/** A receiver of messages that are signed to Standard Webhooks. Its first post warns of a short secret. */
export const webhook = (options: WebhookOptions): Either.Either<Webhook, InvalidConfig> =>
  Either.mapBoth(Either.all([checkUrl("A webhook's url", options.url), keysOf(secretOf(options))]), {
    onLeft: (message) => new InvalidConfig({ message }),
    onRight: ([url, keys]): Webhook => {
      const { headers, timeout } = options
      let untold = weakSecretWarning(options)
      return Effect.fnUntraced(function* (id, body) {
        const warning = untold
        untold = undefined
        if (warning) yield* Effect.logWarning(warning)
        const seconds = Math.floor((yield* Clock.currentTimeMillis) / 1000)
        const signed = {
          "content-type": "application/json",
          "webhook-id": id,
          "webhook-timestamp": String(seconds),
          "webhook-signature": signature(keys, id, seconds, body)
        }
        yield* send(url, { method: "POST", headers: { ...headers, ...signed }, body }, { timeout })
      })
    }
  })

export const probeWebhook = (options: WebhookOptions): Probe =>
  Effect.gen(function* () {
    yield* webhook(options)
    const reached = yield* probeUrl(new URL(options.url))
    const message = weakSecretWarning(options)
    return message === undefined ? reached : { status: "warning", message }
  })
