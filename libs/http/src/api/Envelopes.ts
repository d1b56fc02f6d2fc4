import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import { filter, NullOrText, Page, pageParams, PayloadReference, Text, Time, whole, wholeText } from "./Shared.js"

const description = "a whole number as decimal text"

/** It has 64 bits, which a JSON number would round. */
const Counter = Schema.transform(
  Text.annotations({ description }).pipe(Schema.pattern(/^\d{1,20}$/, { description })),
  Schema.BigIntFromSelf,
  { decode: (text) => BigInt(text), encode: (counter) => counter.toString() }
)

const State = Schema.Literal("active", "blocked")
const limits = { exclusive: Schema.Boolean, packageAllowlist: Schema.Array(Text) }
const Scope = Schema.NullOr(Schema.Struct({ ...limits, note: Text }))
const Packages = Schema.NullOr(Schema.Array(Text))
const key = { workerSession: Text, task: Text }
const lastPosition = 2 ** 31 - 1

const standing = {
  ...key,
  state: State,
  blockReason: NullOrText,
  leaseGeneration: Counter,
  lastSequence: Counter,
  lastAppliedId: Text,
  expectedIssuerSession: NullOrText
}

/** A scope's note is payload, so only the session's own worker is shown it. */
const Standing = Schema.Struct({ ...standing, scope: Schema.NullOr(Schema.Struct(limits)) })

export const Session = Schema.Struct({
  ...Standing.fields,
  organizationId: Text,
  envelope: Schema.NullOr(PayloadReference),
  openedAt: Time,
  changedAt: Time,
  stopped: Schema.Boolean,
  packages: Packages,
  correctionWaits: Schema.Boolean
}).annotations({ identifier: "Session" })
export type Session = typeof Session.Type

const Decision = Schema.Struct({
  status: Schema.Literal("applied", "duplicate", "rejected", "blocked"),
  trust: Schema.Literal("control", "untrusted"),
  error: Schema.NullOr(Schema.Struct({ reason: Text, message: Text })),
  envelopeId: NullOrText,
  sequence: Schema.NullOr(Counter),
  body: NullOrText,
  widened: Schema.Boolean,
  state: State,
  blockReason: NullOrText,
  scope: Scope,
  lastSequence: Counter
})

export const envelopes = HttpApiGroup.make("envelopes")
  .add(
    route("issue", "POST", "/envelopes", {
      access: "sessions.issue",
      summary: "Sign a correction for a worker",
      repeats: true
    })
      .setPayload(
        input({
          ...key,
          leaseGeneration: Counter,
          body: Schema.optional(Text),
          scope: Schema.optional(Schema.Struct({ ...limits, note: Schema.optionalWith(Text, { exact: true }) })),
          lifetimeSeconds: Schema.optional(whole(1, 366 * 24 * 60 * 60))
        })
      )
      .addSuccess(Schema.Struct({ id: Text, sequence: Counter, expiresAt: Counter, wire: Text }), { status: 201 })
  )
  .add(
    route("open", "POST", "/sessions", { access: "sessions.open", summary: "Open a worker's session" })
      .setPayload(input({ ...key, leaseGeneration: Counter, expectedIssuerSession: Schema.optional(Text) }))
      .addSuccess(Standing)
  )
  .add(
    route("correct", "POST", "/sessions/correct", {
      access: "sessions.correct",
      summary: "Stop, confine or instruct a worker, or let it go on",
      repeats: true
    })
      .setPayload(
        input({
          ...key,
          stopped: Schema.optional(Schema.Boolean),
          packages: Schema.optional(Packages),
          instruction: Schema.optional(Text)
        })
      )
      .addSuccess(
        Schema.Struct({ ...key, stopped: Schema.Boolean, packages: Packages, envelopeId: Text, sequence: Counter }),
        { status: 201 }
      )
  )
  .add(
    route("own", "GET", "/session", {
      access: "session",
      summary: "See how the caller's own session stands"
    }).addSuccess(Schema.Struct({ ...standing, scope: Scope }))
  )
  .add(
    route("fetch", "GET", "/session/envelopes", {
      access: "session",
      summary: "List the envelopes that wait for the caller"
    })
      .setUrlParams(input({ after: Schema.optional(wholeText(0, lastPosition)) }))
      .addSuccess(Schema.Struct({ data: Schema.Array(Schema.Struct({ position: Schema.Int, wire: Text })) }))
  )
  .add(
    route("receive", "POST", "/session/envelopes/:position/receive", {
      access: "session",
      summary: "Check one of those envelopes, and apply it"
    })
      .setPath(Schema.Struct({ position: wholeText(1, lastPosition) }))
      .setPayload(input({ leaseGeneration: Counter }))
      .addSuccess(Decision)
  )
  .add(
    route("receiveWaiting", "POST", "/session/receive", {
      access: "authenticated",
      summary: "Apply every envelope that waits for the caller, and take their instructions"
    })
      .setPayload(input({}))
      .addSuccess(Schema.Struct({ bound: Schema.Boolean, stopped: Schema.Boolean, instructions: Schema.Array(Text) }))
  )
  .add(
    route("sessions", "GET", "/sessions", { access: "sessions.list", summary: "List control sessions" })
      .setUrlParams(input({ state: Schema.optional(State), workerSession: filter, task: filter, ...pageParams }))
      .addSuccess(Page(Session))
  )
  .add(
    route("rebind", "POST", "/sessions/rebind", {
      access: "sessions.rebind",
      summary: "Move a session to a greater lease generation, and unblock it"
    })
      .setPayload(input({ ...key, leaseGeneration: Counter }))
      .addSuccess(Standing)
  )
  .add(
    route("clearBlock", "POST", "/sessions/clear-block", {
      access: "sessions.clearBlock",
      summary: "Unblock a session"
    })
      .setPayload(input(key))
      .addSuccess(Standing)
  )
  .middleware(Authorization)
