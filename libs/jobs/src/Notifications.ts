import { ApprovalService, expireTask, readSettlement, type SettlementIds } from "@countersign/approvals"
import type { Journal } from "@countersign/ledger"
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
import { Clock, Duration, Effect, Either, type Redacted, Schema } from "effect"
import {
  type EventType,
  eventTypes,
  linkTo,
  messageIdOf,
  type Notice,
  ourNotice,
  slackNotice,
  typeOf
} from "./Notice.js"

/** Who hears of requests for approval, and of what becomes of them. */
export interface Notification {
  readonly url: string
  /** The default is `countersign`, which is signed to Standard Webhooks. */
  readonly format?: "countersign" | "slack" | undefined
  /** For the format `countersign`. The default is `COUNTERSIGN_WEBHOOK_SECRET`. */
  readonly secret?: string | Redacted.Redacted | undefined
  /** Only this organization's requests. The default is those of every organization. */
  readonly organizationId?: string | undefined
  /** What it is told of. The default is `approval.requested` alone. */
  readonly events?: ReadonlyArray<EventType> | undefined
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
  organizationId: Schema.optional(Identifier),
  events: Schema.optional(
    Schema.Array(Schema.Literal(...eventTypes)).pipe(
      Schema.filter((events) => events.length > 0 || ownWords("must name at least one event"), {
        description: "an array"
      })
    )
  )
}).pipe(
  Schema.filter(
    ({ format, secret }) => format !== "slack" || !secret || ownWords("has a secret, which Slack does not check")
  )
)

export const notifyTask = "notify_approval"
export const notifySettledTask = "notify_settled"
const timeout = "10 seconds"

/** A job names its receiver by this, since the URL may be a secret and a place in the list may change. */
const idOf = ({ url, format = "countersign" }: Notification): string => derivedId("receiver", format, url)

type Post = (notice: Notice, link: string) => Effect.Effect<unknown, Unavailable>

const open = (receiver: Notification): Either.Either<Post, InvalidConfig> =>
  receiver.format === "slack"
    ? Either.right((notice, link) => {
        const body = JSON.stringify(slackNotice(notice, link))
        const headers = { "content-type": "application/json" }
        return send(new URL(receiver.url), { method: "POST", headers, body }, { timeout })
      })
    : Either.map(
        webhook({ url: receiver.url, secret: receiver.secret, timeout }),
        (post) => (notice, link) => post(messageIdOf(notice), JSON.stringify(ourNotice(notice, link)))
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

const receiversOf = ({ notifications }: NotificationSettings, notice: Notice): ReadonlyArray<Notification> =>
  notifications.filter(
    ({ organizationId = notice.approval.organizationId, events = ["approval.requested"] }) =>
      organizationId === notice.approval.organizationId && events.includes(typeOf(notice))
  )

type RequestIds = Readonly<Record<"approvalId" | "organizationId", string>>
type ForReceiver<Ids> = Ids & { readonly receiverId: string }

/** A job for each receiver, so that each is tried again alone. */
const deliveries = (
  settings: NotificationSettings,
  notice: Notice,
  task: string,
  ids: Job["ids"]
): ReadonlyArray<Job> =>
  [...new Set(receiversOf(settings, notice).map(idOf))].map((receiverId) => ({ task, ids: { ...ids, receiverId } }))

/** One statement adds all or none. */
const add = (jobs: ReadonlyArray<Job>): Effect.Effect<void, Unavailable, Database> =>
  Effect.gen(function* () {
    if (jobs.length === 0) return
    const trace = yield* Effect.map(currentTrace, (span) => span && toTraceparent(span))
    const { text, values } = enqueueAlone(jobs, trace)
    yield* (yield* Database).query(text, values)
  })

/** Undefined if this worker's configuration has no such receiver of this notice. */
const delivery = (
  settings: NotificationSettings,
  notice: Notice,
  receiverId: string
): Effect.Effect<unknown, Unavailable | InvalidConfig> | undefined => {
  const { publicUrl } = settings
  const receiver = receiversOf(settings, notice).find((each) => idOf(each) === receiverId)
  if (receiver === undefined || publicUrl === undefined) return undefined
  return Effect.flatMap(open(receiver), (post) => post(notice, linkTo(publicUrl, notice.approval.id)))
}

/** During a rollout another worker may know it, so the job is tried again. */
const unknownReceiver = (): Unavailable =>
  new Unavailable({ reason: "Sink", message: "The receiver is not in this worker's configuration." })

/** A request costs its caller one job, this one. It adds the expiry and the deliveries. */
export const followUp = (
  settings: NotificationSettings,
  ids: RequestIds
): Effect.Effect<void, Refusal, ApprovalService | Database> =>
  Effect.gen(function* () {
    const approval = yield* (yield* ApprovalService).get(ids.approvalId, { organizationId: ids.organizationId })
    const posts = approval.status === "pending" ? deliveries(settings, { approval }, notifyTask, ids) : []
    yield* add([{ task: expireTask, ids, runAt: approval.expiresAt }, ...posts])
  })

/** The job ends by itself once the request is settled. */
export const notify = (
  settings: NotificationSettings,
  { approvalId, organizationId, receiverId }: ForReceiver<RequestIds>
): Effect.Effect<void, Refusal | InvalidConfig, ApprovalService> =>
  Effect.gen(function* () {
    const approval = yield* (yield* ApprovalService).get(approvalId, { organizationId })
    if (approval.status === "pending") yield* delivery(settings, { approval }, receiverId) ?? unknownReceiver()
  })

/** Settling a request likewise costs one job, which adds the deliveries. */
export const followSettled = (
  settings: NotificationSettings,
  ids: SettlementIds
): Effect.Effect<void, Refusal, Journal | Database> =>
  Effect.flatMap(readSettlement(ids), (notice) => add(deliveries(settings, notice, notifySettledTask, ids)))

/** No rollout takes this long, so a receiver that is still unknown has been removed. */
const longestRollout = Duration.days(1)

export const notifySettled = (
  settings: NotificationSettings,
  ids: ForReceiver<SettlementIds>
): Effect.Effect<unknown, Refusal | InvalidConfig, Journal> =>
  Effect.gen(function* () {
    const notice = yield* readSettlement(ids)
    const posting = delivery(settings, notice, ids.receiverId)
    if (posting !== undefined) return yield* posting
    const age = (yield* Clock.currentTimeMillis) - Date.parse(notice.entry.occurredAt)
    if (Duration.lessThan(age, longestRollout)) return yield* unknownReceiver()
    yield* Effect.logWarning(`${messageIdOf(notice)} is not posted to a receiver that is no longer configured.`)
  })
