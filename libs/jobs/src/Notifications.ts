import { type Approval, ApprovalService, expireTask } from "@countersign/approvals"
import {
  currentTrace,
  toTraceparent,
  derivedId,
  Identifier,
  InvalidConfig,
  ownWords,
  type Refusal,
  Unavailable
} from "@countersign/model"
import { checkUrl, send, webhook } from "@countersign/outbound"
import { Database, enqueueAlone, type Job } from "@countersign/sql"
import { Effect, Either, type Redacted, Schema } from "effect"
import { linkTo, ourNotice, slackNotice } from "./Notice.js"

/** Who hears of each new request for approval. */
export interface Notification {
  readonly url: string
  /** The default is `countersign`, which is signed to Standard Webhooks. */
  readonly format?: "countersign" | "slack" | undefined
  /** For the format `countersign`. The default is `COUNTERSIGN_WEBHOOK_SECRET`. */
  readonly secret?: string | Redacted.Redacted | undefined
  /** Only this organization's requests. The default is those of every organization. */
  readonly organizationId?: string | undefined
}

export interface NotificationSettings {
  readonly notifications: ReadonlyArray<Notification>
  readonly publicUrl: string | undefined
}

const HttpUrl = Schema.String.pipe(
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
  secret: Schema.optional(Schema.Union(Schema.String, Schema.RedactedFromSelf(Schema.String))),
  organizationId: Schema.optional(Identifier)
}).pipe(
  Schema.filter(
    ({ format, secret }) => format !== "slack" || !secret || ownWords("has a secret, which Slack does not check")
  )
)

export const notifyTask = "notify_approval"
const timeout = "10 seconds"

/** A job names its receiver by this, since the URL may be a secret and a place in the list may change. */
const idOf = ({ url, format = "countersign" }: Notification): string => derivedId("receiver", format, url)

type Post = (approval: Approval, link: string) => Effect.Effect<unknown, Unavailable>

const open = (receiver: Notification): Either.Either<Post, InvalidConfig> =>
  receiver.format === "slack"
    ? Either.right((approval, link) => {
        const body = JSON.stringify(slackNotice(approval, link))
        const headers = { "content-type": "application/json" }
        return send(new URL(receiver.url), { method: "POST", headers, body }, { timeout })
      })
    : Either.map(
        webhook({ url: receiver.url, secret: receiver.secret, timeout }),
        (post) => (approval, link) => post(`${approval.id}_requested`, JSON.stringify(ourNotice(approval, link)))
      )

/** Only a process that works needs the secrets, so they are checked when it starts to. */
export const checkSecrets = ({ notifications }: NotificationSettings): Either.Either<unknown, InvalidConfig> =>
  Either.all(
    notifications.map((receiver, at) =>
      Either.mapLeft(
        open(receiver),
        ({ message }) => new InvalidConfig({ message: `notifications[${at}]: ${message}` })
      )
    )
  )

const receiversOf = ({ notifications }: NotificationSettings, organizationId: string): ReadonlyArray<Notification> =>
  notifications.filter((receiver) => (receiver.organizationId ?? organizationId) === organizationId)

interface Ids {
  readonly approvalId: string
  readonly organizationId: string
}

/**
 * A request costs its caller one job, this one. It adds the expiry, and a job for each receiver so that each is tried
 * again alone. One statement adds all or none.
 */
export const followUp = (
  settings: NotificationSettings,
  { approvalId, organizationId }: Ids
): Effect.Effect<unknown, Refusal, ApprovalService | Database> =>
  Effect.gen(function* () {
    const { status, expiresAt } = yield* (yield* ApprovalService).get(approvalId, { organizationId })
    const ids = { approvalId, organizationId }
    const receivers = new Set(status === "pending" ? receiversOf(settings, organizationId).map(idOf) : [])
    const jobs: ReadonlyArray<Job> = [
      { task: expireTask, ids, runAt: expiresAt },
      ...[...receivers].map((receiverId) => ({ task: notifyTask, ids: { ...ids, receiverId } }))
    ]
    const trace = yield* Effect.map(currentTrace, (span) => span && toTraceparent(span))
    const { text, values } = enqueueAlone(jobs, trace)
    yield* (yield* Database).query(text, values)
  })

export const notify = (
  settings: NotificationSettings,
  { approvalId, organizationId, receiverId }: Ids & { readonly receiverId: string }
): Effect.Effect<unknown, Refusal | InvalidConfig, ApprovalService> =>
  Effect.gen(function* () {
    const approval = yield* (yield* ApprovalService).get(approvalId, { organizationId })
    if (approval.status !== "pending") return
    const receiver = receiversOf(settings, organizationId).find((each) => idOf(each) === receiverId)
    // During a rollout another worker may know it. The job ends by itself once the request is settled.
    if (receiver === undefined || settings.publicUrl === undefined) {
      return yield* new Unavailable({ reason: "Sink", message: "The receiver is not in this worker's configuration." })
    }
    yield* (yield* open(receiver))(approval, linkTo(settings.publicUrl, approvalId))
  })
