import { randomUUID } from "node:crypto"
import { ApprovalRequired, ApprovalService, LedgerStore, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { changeBookingPrice } from "../office/Bookings.js"
import { reverseAction } from "../office/Reversals.js"
import { agent, manager } from "./Cast.js"
import { type Chapter, check, refused } from "./Chapter.js"
import { newBooking } from "./Props.js"

export const reversing: Chapter = {
  title: "A mistake is reversed",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const approvals = yield* ApprovalService
    const ledger = yield* LedgerStore
    const input = { bookingId: yield* newBooking, priceCents: 9_00 }
    const change = gate.call(agent, changeBookingPrice, input, { idempotencyKey: randomUUID() })

    const { approvalId } = yield* refused(ApprovalRequired, change)
    yield* approvals.approve(manager, { approvalId, confirmed: true })
    const mistake = yield* change
    yield* check(mistake.value.priceCents === 9_00, "A price cut from €900 to €9 is approved in haste, and runs.")

    const entryId = mistake.entryId ?? ""
    const { value: reversal } = yield* gate.call(manager, reverseAction, { entryId })
    const { causationActionId } = yield* ledger.get(reversal.reversedByActionId)
    yield* check(
      reversal.outcome === "full" && causationActionId === entryId,
      `A provider restores the price and attests a ${reversal.outcome} reversal, in an entry that points at the mistake.`
    )
  })
}
