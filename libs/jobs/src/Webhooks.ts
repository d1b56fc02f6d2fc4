import { derivedId, InvalidConfig, ownWords, type Probe } from "@countersign/model"
import { checkUrl, probeUrl, probeWebhook, send, webhook } from "@countersign/outbound"
import { Either, type Redacted, Schema } from "effect"
import { eventTypes, messageIdOf, ourNotice } from "./Notice.js"
import { answerMillis as timeout, type Post, type Receiver, Secret } from "./Receiver.js"
import { type Routing, routingFields } from "./Routing.js"
import { slackNotice } from "./SlackNotice.js"

/** A webhook that hears of requests for approval, and of what becomes of them. */
export interface Notification extends Routing {
  readonly url: string
  /** The default is `countersign`, which is signed to Standard Webhooks. */
  readonly format?: "countersign" | "slack" | undefined
  /** For the format `countersign`. The default is `COUNTERSIGN_WEBHOOK_SECRET`. */
  readonly secret?: string | Redacted.Redacted | undefined
}

export const HttpUrl: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter(
    (text) => Either.isRight(checkUrl("", text)) || ownWords("must be an http or https URL with no user or password")
  )
)

export const PublicUrl: Schema.Schema<string> = HttpUrl.pipe(
  Schema.filter((text) => !/[?#]/.test(text) || ownWords("must have no query or fragment"))
)

export const NotificationShape: Schema.Schema.AnyNoContext = Schema.Struct({
  url: HttpUrl,
  format: Schema.optional(Schema.Literal("countersign", "slack")),
  secret: Schema.optional(Secret),
  ...routingFields(eventTypes)
}).pipe(
  Schema.filter(
    ({ format, secret }) => format !== "slack" || !secret || ownWords("has a secret, which Slack does not check")
  )
)

const open = ({ url, format, secret }: Notification): Either.Either<Post, InvalidConfig> =>
  format === "slack"
    ? Either.right((notice, link) => {
        const body = JSON.stringify(slackNotice(notice, link))
        const headers = { "content-type": "application/json" }
        return send(new URL(url), { method: "POST", headers, body }, { timeout })
      })
    : Either.map(
        webhook({ url, secret, timeout }),
        (post) => (notice, link) => post(messageIdOf(notice), JSON.stringify(ourNotice(notice, link)))
      )

export const webhookReceivers = (notifications: ReadonlyArray<Notification>): ReadonlyArray<Receiver> =>
  notifications.map((notification, at) => ({
    id: derivedId("receiver", notification.format ?? "countersign", notification.url),
    routing: notification,
    open: () =>
      Either.mapLeft(
        open(notification),
        ({ message }) => new InvalidConfig({ message: `notifications[${at}]: ${message}` })
      )
  }))

export const probeNotification = ({ url, format, secret }: Notification): Probe =>
  format === "slack" ? probeUrl(new URL(url)) : probeWebhook({ url, secret })
