import { randomUUID } from "node:crypto"
import {
  ApprovalRequired,
  ApprovalService,
  AuthorizationDenied,
  DelegationService,
  Provenance,
  type RequestContext,
  ToolActionPolicyGate
} from "countersign"
import { Effect } from "effect"
import { refundInvoice } from "../office/Invoices.js"
import { accountant, manager } from "./Cast.js"
import { type Chapter, check, refused } from "./Chapter.js"
import { newInvoice } from "./Props.js"

export const delegating: Chapter = {
  title: "A person lends an agent the right to refund",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const approvals = yield* ApprovalService
    const delegations = yield* DelegationService
    const provenance = yield* Provenance
    const invoiceId = yield* newInvoice

    const { id: delegationId } = yield* delegations.grant(manager, {
      to: { type: "agent", id: "refunder" },
      scopes: ["invoices:refund"],
      lifetime: "1 hour",
      budget: 3
    })
    const delegate: RequestContext = { callerType: "agent", agentId: "refunder", delegationId }
    const refund = (cents: number) =>
      gate.call(delegate, refundInvoice, { invoiceId, cents }, { idempotencyKey: randomUUID() })

    const small = yield* refund(40_00)
    yield* check(small.value.refundedCents === 40_00, "With three calls lent by maria, it refunds €40 without asking.")

    const large = refund(600_00)
    const { approvalId } = yield* refused(ApprovalRequired, large)
    const { risk } = yield* approvals.get(approvalId)
    yield* check(risk === "critical", `A refund of €600 is held, and its risk rises from medium to ${risk}.`)

    const { reason } = yield* refused(AuthorizationDenied, approvals.approve(manager, { approvalId, confirmed: true }))
    yield* check(reason === "NotIndependent", `It acts for maria, so she cannot approve (${reason}).`)

    yield* approvals.approve(accountant, { approvalId, confirmed: true, comment: "The hotel was closed." })
    const { entry, delegations: chain, approval } = yield* provenance.explain((yield* large).entryId ?? "")
    const [lender, approver] = [chain[0]?.rootPrincipalId, approval?.decidedByPrincipalId]
    yield* check(
      lender === "maria" && approver === "noor",
      `Once approved, it runs. Its entry explains: by ${entry.principalId}, for ${lender}, approved by ${approver}.`
    )

    yield* delegations.revoke(manager, { delegationId })
    const late = yield* refused(AuthorizationDenied, refund(1_00))
    yield* check(late.reason === "DelegationRevoked", `When maria revokes it, the third call fails (${late.reason}).`)
  })
}
