import { Access, Deployments } from "@countersign/access"
import {
  type Callers,
  type Change,
  combine,
  type InOrganization,
  Journal,
  type Loaded,
  organizationOf,
  retryOnConflict,
  unwritten
} from "@countersign/ledger"
import {
  annotate,
  type Author,
  type AuthorizationDenied,
  authorOf,
  type Caller,
  ConfirmationRequired,
  decoder,
  defaultOrganization,
  type InvalidInput,
  type NotFound,
  type Page,
  type Refusal,
  type RequestContext,
  systemActor,
  traced,
  type Unavailable
} from "@countersign/model"
import { FingerprintKeys, Payloads } from "@countersign/payloads"
import { type DecisionName, decisions } from "@countersign/model/shapes"
import { Database } from "@countersign/sql"
import { Context, Effect, Layer, Record, String } from "effect"
import { type Approval, asOf, type Event } from "./Approval.js"
import { record } from "./ApprovalEntries.js"
import * as Input from "./ApprovalInput.js"
import { ApprovalQuery, ApprovalStore } from "./ApprovalStore.js"
import { approvalNotFound } from "./Asking.js"
import { requestLookup } from "./Lookups.js"
import { type Offer, offerFor } from "./Offers.js"
import { OwnTools } from "./OwnTools.js"
import { type Command, decide } from "./Decision.js"
import { requestedBy } from "./Eligibility.js"
import { makeRequests, type Requests } from "./Requests.js"
import { mayComeBack } from "./Retries.js"
import { checkReviewable, type RequestSummary, type Review, review, summariesOf } from "./Review.js"
import { grantOf } from "./Standing.js"
import { recordStanding } from "./StandingEntries.js"
import { makeStandingMethods, revocation, type StandingMethods } from "./StandingMethods.js"
import { standingLookup } from "./StandingStore.js"
import { makeWait } from "./Waiting.js"

type ReadError = NotFound | InvalidInput | Unavailable
type ChangeError = ReadError | AuthorizationDenied
type Deciding<Given = Input.DecisionInput> = (
  context: RequestContext,
  input: Given
) => Effect.Effect<Approval, ChangeError | ConfirmationRequired>

/** `approve` and `deny` cast a vote: a request is approved when its quorum is met, and one denial ends it. */
export interface ApprovalServiceShape extends Requests, StandingMethods, Readonly<Record<DecisionName, Deciding>> {
  readonly approve: Deciding<Input.ApproveInput>
  /**
   * Approves with changes: denies a pending request, opens one for the changed command with the caller's vote, and has
   * the requester told of it. The changed command has its own policy to meet.
   */
  readonly offer: (context: RequestContext, input: Input.OfferInput) => Effect.Effect<Offer, Refusal>
  /** Withdraws a request that is pending, or approved and not yet used, and with it any standing approval that it gave. */
  readonly cancel: (context: RequestContext, input: Input.CancelInput) => Effect.Effect<Approval, ChangeError>
  /** Records the expiry of a request whose time is up, and otherwise does nothing. The worker calls it. */
  readonly expire: (id: string, options?: InOrganization) => Effect.Effect<Approval, ChangeError>
  readonly get: (id: string, options?: InOrganization) => Effect.Effect<Approval, ReadError>
  /**
   * The same in the caller's organization. With `enforceScopes` it is for readers, and for the requester. With a
   * `timeout`, it waits for a pending request as `wait` does.
   */
  readonly getAs: (
    context: RequestContext,
    id: string,
    options?: Pick<Input.WaitOptions, "timeout">
  ) => Effect.Effect<Approval, ChangeError>
  /**
   * The request with its command, for someone who may decide it while it is pending, who has voted on it, or who has
   * the scope `action-ledger:payloads`. It is recorded as a sensitive read.
   */
  readonly review: (context: RequestContext, input: Input.ReviewInput) => Effect.Effect<Review, ChangeError>
  /**
   * The summaries of up to 200 requests, recorded as one sensitive read. It leaves out a request that has none, and one
   * that the caller may not review.
   */
  readonly summaries: (
    context: RequestContext,
    input: Input.SummariesInput
  ) => Effect.Effect<ReadonlyArray<RequestSummary>, AuthorizationDenied | InvalidInput | Unavailable>
  /**
   * The request once it is no longer pending, whichever process decides it, or as it stands after `timeout`. It sees
   * only what is committed, and lasts through a database outage of up to 30 seconds.
   */
  readonly wait: (id: string, options: Input.WaitOptions) => Effect.Effect<Approval, ReadError>
  readonly list: (query?: ApprovalQuery) => Effect.Effect<Page<Approval>, InvalidInput | Unavailable>
}

const decodeQuery = decoder(ApprovalQuery, "query")

const unconfirmed = (): ConfirmationRequired =>
  new ConfirmationRequired({ message: "A decision is final. Send it again with confirmed: true." })

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const access = yield* Access
  const store = yield* ApprovalStore
  const requests = yield* makeRequests
  const wait = yield* makeWait
  const deployments = yield* Deployments
  const needed = [Database, Deployments, FingerprintKeys, Journal, OwnTools, Payloads] as const
  const services = Context.pick(...needed)(yield* Effect.context<Context.Tag.Identifier<(typeof needed)[number]>>())

  const load = (
    id: string,
    options?: InOrganization
  ): Effect.Effect<Loaded<Approval> & { state: Approval }, ReadError> =>
    Effect.gen(function* () {
      const organizationId = yield* organizationOf(id, options)
      const { state, ...loaded } = yield* store.load(id)
      return state?.organizationId === organizationId ? { state, ...loaded } : yield* approvalNotFound(id)
    })

  /** What an event of a request means for its standing approval. Both go into one statement. */
  const forStanding = (
    approval: Approval,
    author: Author,
    event: Event | undefined
  ): Effect.Effect<Change, Unavailable> => {
    const { standingId, requestedActionId } = approval
    if (standingId !== null && event?._tag === "Approved") {
      const granted = { _tag: "Granted", grant: grantOf(approval, event.at) } as const
      return Effect.succeed(recordStanding(unwritten(standingId, event.at), author, granted, requestedActionId))
    }
    return standingId !== null && event?._tag === "Cancelled"
      ? Effect.map(journal.find(standingLookup, standingId), (loaded) => revocation(loaded, author, event.comment))
      : Effect.succeed(combine())
  }

  const change = (
    id: string,
    author: Author,
    commandFor: (approval: Approval) => Effect.Effect<Command, Unavailable>
  ): Effect.Effect<Approval, ChangeError> =>
    Effect.gen(function* () {
      yield* annotate({ approvalId: id })
      const loaded = yield* load(id, { organizationId: author.organizationId })
      const events = yield* decide(loaded.state, yield* commandFor(loaded.state), loaded.now)
      if (events.some(({ _tag }) => _tag === "Voted" || _tag === "Approved")) {
        yield* Effect.provide(checkReviewable(loaded.state), services)
      }
      const recorded = record(loaded, author, events)
      const approval = recorded.next.state as Approval
      if (events.length > 0) yield* journal.commit(combine(recorded, yield* forStanding(approval, author, events[0])))
      return asOf(approval, loaded.now)
    }).pipe(retryOnConflict)

  const deciding =
    (name: DecisionName): Deciding =>
    (context, input) =>
      access
        .perform(`approvals.${name}`, context, input, (by) =>
          Effect.gen(function* () {
            const decode: typeof Input.decodeApprove = name === "approve" ? Input.decodeApprove : Input.decodeDecision
            const { approvalId, comment, confirmed, standing } = yield* decode(input)
            if (confirmed !== true) return yield* unconfirmed()
            return yield* change(approvalId, authorOf(by), ({ deployment, actionName, actionVersion: version }) =>
              Effect.map(deployments.selected({ deployment, name: actionName, version }), (selected) => ({
                _tag: String.capitalize(name),
                by,
                comment: comment || null,
                standing,
                selected
              }))
            )
          })
        )
        .pipe(traced(`ApprovalService.${name}`))

  const get: ApprovalServiceShape["get"] = (id, options) =>
    Effect.map(load(id, options), ({ state, now }) => asOf(state, now))

  /** No for a request that does not exist, so that someone who may not read approvals does not learn which ones do. */
  const isRequester =
    (read: (organizationId: string) => ReturnType<typeof load>) =>
    (caller: Caller): Effect.Effect<boolean, Unavailable> =>
      read(caller.actor.organizationId).pipe(
        Effect.map(({ state }) => requestedBy(state, caller)),
        Effect.catchTag("NotFound", "InvalidInput", () => Effect.succeed(false))
      )

  const getAs: ApprovalServiceShape["getAs"] = (context, approvalId, options) =>
    Effect.gen(function* () {
      const read = yield* Effect.cachedFunction((organizationId: string) => load(approvalId, { organizationId }))
      const loaded = yield* Effect.flatten(
        access.perform(
          "approvals.get",
          context,
          { approvalId },
          // Finding nothing is no refusal, here as in every other read.
          ({ actor }) => Effect.either(read(actor.organizationId)),
          isRequester(read)
        )
      )
      const approval = asOf(loaded.state, loaded.now)
      const timeout = options && (yield* Input.decodeWait(options)).timeout
      if (timeout === undefined || approval.status !== "pending") return approval
      // What a transaction has read may never be committed.
      const seen = (yield* database.inTransaction) ? undefined : loaded
      return yield* wait(approvalId, approval.organizationId, timeout, seen).pipe(traced("ApprovalService.wait"))
    })

  return ApprovalService.of({
    ...requests,
    ...(yield* makeStandingMethods),

    request: (context, input) =>
      access.perform("approvals.request", context, input, () => requests.request(context, input)),

    ...Record.map(decisions, (_, name) => deciding(name)),

    offer: (context, given) =>
      access
        .perform("approvals.offer", context, given, (by) =>
          Effect.gen(function* () {
            const { approvalId, input, comment, confirmed, dryRun } = yield* Input.decodeOffer(given)
            if (!confirmed && !dryRun) return yield* unconfirmed()
            yield* annotate({ approvalId })
            const loaded = yield* load(approvalId, { organizationId: by.actor.organizationId })
            const { change, ...offer } = yield* offerFor(loaded, by, {
              input,
              comment: comment || null,
              dryRun: !!dryRun
            })
            if (change) yield* journal.commit(change)
            return offer
          }).pipe(retryOnConflict)
        )
        .pipe(Effect.provide(services), traced("ApprovalService.offer")),

    cancel: (context, input) =>
      access
        .perform(
          "approvals.cancel",
          context,
          input,
          (by) =>
            Effect.gen(function* () {
              const { approvalId, comment } = yield* Input.decodeCancel(input)
              return yield* change(approvalId, authorOf(by), (approval) =>
                Effect.map(mayComeBack(approval, database), (mayComeBack) => ({
                  _tag: "Cancel",
                  by,
                  comment: comment || null,
                  mayComeBack
                }))
              )
            }),
          isRequester((organizationId) => load(input?.approvalId, { organizationId }))
        )
        .pipe(traced("ApprovalService.cancel")),

    expire: (id, options) =>
      change(id, systemActor(options?.organizationId ?? defaultOrganization), () =>
        Effect.succeed({ _tag: "Expire" })
      ).pipe(traced("ApprovalService.expire")),

    get,

    getAs,

    review: (context, input) =>
      access
        .perform("approvals.review", context, input, (caller) =>
          Effect.gen(function* () {
            const { approvalId, reasonCode } = yield* Input.decodeReview(input)
            const approval = yield* get(approvalId, { organizationId: caller.actor.organizationId })
            return yield* review(caller, approval, reasonCode ?? "approval_review")
          })
        )
        .pipe(Effect.provide(services), traced("ApprovalService.review")),

    summaries: (context, input) =>
      access
        .perform("approvals.summaries", context, input, (caller) =>
          Effect.gen(function* () {
            const ids = [...new Set((yield* Input.decodeSummaries(input)).approvalIds)]
            const { get, now } = yield* journal.load(ids.map((id) => [requestLookup, id]))
            const found = ids.flatMap((id) => get(requestLookup, id).state ?? [])
            const own = found.filter(({ organizationId }) => organizationId === caller.actor.organizationId)
            return yield* summariesOf(
              caller,
              own.map((approval) => asOf(approval, now))
            )
          })
        )
        .pipe(Effect.provide(services), traced("ApprovalService.summaries")),

    wait: (id, options) =>
      Effect.gen(function* () {
        const { timeout, organizationId } = yield* Input.decodeWait(options)
        return yield* wait(id, yield* organizationOf(id, { organizationId }), timeout)
      }).pipe(traced("ApprovalService.wait")),

    list: (query = {}) => Effect.flatMap(decodeQuery(query), store.list).pipe(traced("ApprovalService.list"))
  })
})

/** Requests for a person's approval, and the decisions on them. Every change is an entry. */
export class ApprovalService extends Context.Tag("countersign/ApprovalService")<
  ApprovalService,
  ApprovalServiceShape
>() {}

export const approvalsLayer: Layer.Layer<
  ApprovalService | OwnTools,
  never,
  Database | Journal | Callers | Access | Deployments | Payloads | FingerprintKeys
> = Layer.scoped(ApprovalService, make).pipe(Layer.provideMerge(OwnTools.Default), Layer.provide(ApprovalStore.Default))
