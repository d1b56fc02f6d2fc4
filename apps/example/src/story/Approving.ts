import { randomUUID } from "node:crypto"
import { SqlClient } from "@effect/sql"
import { ApprovalRequired, ApprovalService, AuthorizationDenied, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { changeBookingPrice } from "../office/Bookings.js"
import { one } from "../office/Rows.js"
import { agent, manager } from "./Cast.js"
import { type Chapter, check, refused } from "./Chapter.js"
import { newBooking } from "./Props.js"

export const approving: Chapter = {
  title: "A risky action waits for a person",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const approvals = yield* ApprovalService
    const sql = yield* SqlClient.SqlClient
    const bookingId = yield* newBooking
    const booking = one(
      "booking",
      sql<{ price: number; revision: number }>`
        select price_cents as price, revision from travel.bookings where id = ${bookingId}`
    )
    const idempotencyKey = randomUUID()
    const change = gate.call(agent, changeBookingPrice, { bookingId, priceCents: 750_00 }, { idempotencyKey })

    const { approvalId, code } = yield* refused(ApprovalRequired, change)
    yield* check(
      (yield* booking).price === 900_00,
      `The agent asks to cut ${bookingId} from €900 to €750, and is held: ${code}.`
    )

    const own = yield* refused(AuthorizationDenied, approvals.approve(agent, { approvalId, confirmed: true }))
    yield* check(own.reason === "OwnRequest", `It cannot approve itself: ${own.code} (${own.reason}).`)

    const approval = yield* approvals.approve(manager, { approvalId, confirmed: true, comment: "A loyal customer." })
    yield* check(approval.status === "approved", `A person, ${approval.decidedByPrincipalId}, approves ${approvalId}.`)

    const altered = yield* refused(
      AuthorizationDenied,
      gate.call(
        agent,
        changeBookingPrice,
        { bookingId, priceCents: 1_00 },
        { idempotencyKey: randomUUID(), approvalId }
      )
    )
    yield* check(
      altered.reason === "FingerprintMismatch",
      `The agent cannot change the command to €1: ${altered.code} (${altered.reason}).`
    )

    const ran = yield* change
    yield* check(!ran.replayed && (yield* booking).price === 750_00, "It repeats the approved call, which now runs.")

    const again = yield* change
    yield* check(
      again.replayed && (yield* booking).revision === 2,
      "Another repeat replays the outcome. The booking has changed once."
    )
  })
}
