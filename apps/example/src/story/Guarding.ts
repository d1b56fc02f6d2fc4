import { randomUUID } from "node:crypto"
import { SqlClient } from "@effect/sql"
import { ApprovalRequired, ApprovalService, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { cancelBooking } from "../office/Bookings.js"
import { agent, manager } from "./Cast.js"
import { type Chapter, check, refused } from "./Chapter.js"
import { newBooking } from "./Props.js"

export const guarding: Chapter = {
  title: "An approval lapses when its target changes",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const approvals = yield* ApprovalService
    const sql = yield* SqlClient.SqlClient
    const bookingId = yield* newBooking
    const cancel = gate.call(agent, cancelBooking, { bookingId }, { idempotencyKey: randomUUID() })

    const first = yield* refused(ApprovalRequired, cancel)
    const approval = yield* approvals.approve(manager, { approvalId: first.approvalId, confirmed: true })
    yield* check(approval.status === "approved", "The agent asks to cancel a €900 booking, and maria approves.")

    yield* sql`update travel.bookings set price_cents = 140000, revision = revision + 1 where id = ${bookingId}`
    const second = yield* refused(ApprovalRequired, cancel)
    const { status } = yield* approvals.get(first.approvalId)
    yield* check(
      status === "superseded" && second.approvalId !== first.approvalId,
      `The traveller upgrades to €1,400 first. The approval is ${status}, and the call is held again.`
    )

    yield* approvals.approve(manager, { approvalId: second.approvalId, confirmed: true })
    const { value } = yield* cancel
    yield* check(value.cancelledCents === 1400_00, "Once maria has approved the booking as it now is, it is cancelled.")
  })
}
