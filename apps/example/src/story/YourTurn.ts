import { randomUUID } from "node:crypto"
import { ApprovalRequired, ApprovalService, type CountersignServices, ToolActionPolicyGate } from "countersign"
import { Console, Effect, Schedule } from "effect"
import { changeBookingPrice } from "../office/Bookings.js"
import { agent } from "./Cast.js"
import { check, refused } from "./Chapter.js"
import { newBooking } from "./Props.js"

/** Leaves one request for the reader to decide, and acts on the decision. */
export const yourTurn = (signInLink: string): Effect.Effect<void, unknown, CountersignServices> =>
  Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const approvals = yield* ApprovalService
    const bookingId = yield* newBooking
    const idempotencyKey = randomUUID()
    const change = gate.call(agent, changeBookingPrice, { bookingId, priceCents: 450_00 }, { idempotencyKey })

    const { approvalId } = yield* refused(ApprovalRequired, change)
    const invitation = Console.log(`
Your turn. The agent asks to halve the price of ${bookingId}, and one approval is waiting.
Decide it in the console. This link signs you in once:

  ${signInLink}

Or from another terminal, in this folder${process.env.DATABASE_URL ? " and with the same DATABASE_URL" : ""}:

  npx countersign approvals show ${approvalId}
  npx countersign approvals approve ${approvalId}
  npx countersign approvals deny ${approvalId}

The server and the worker are running. Press Ctrl-C to stop.
`)
    const decision = approvals
      .get(approvalId)
      .pipe(
        Effect.retry({ while: ({ code }) => code === "UNAVAILABLE", schedule: Schedule.spaced("1 second"), times: 30 }),
        Effect.zipLeft(Effect.sleep("300 millis")),
        Effect.repeat({ until: ({ status }) => status !== "pending" })
      )
    // No one would be left to run the command.
    const withdraw = Effect.ignore(approvals.cancel(agent, { approvalId, comment: "The example was stopped." }))

    const { status, decidedByPrincipalId } = yield* Effect.onInterrupt(
      Effect.zipRight(invitation, decision),
      () => withdraw
    )
    if (status === "approved") {
      const { value } = yield* change
      yield* check(
        value.priceCents === 450_00,
        `${decidedByPrincipalId} approved it. The agent ran it: the price is €450.`
      )
    } else {
      yield* Console.log(`  The request is ${status}, so the price stays at €900.`)
    }
    yield* Console.log(`\nSee the trail with: npx countersign timeline booking ${bookingId}\nPress Ctrl-C to stop.`)
  })
