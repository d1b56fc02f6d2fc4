import { openLedger } from "countersign/promises"

const ledger = await openLedger()
const context = { userId: "noor", actorType: "staff", scopes: ["action-ledger:read"], enforceScopes: true }

await ledger.approvals
  .approve(context, { approvalId: "apr_1", confirmed: true })
  .catch(({ reason }) => console.log(reason)) // MissingScope

// A list takes no context, so ask first. The answer is the caller's organization.
const { organizationId } = await ledger.access.authorize(context, "entries.list")
const { data } = await ledger.list({ status: "denied", organizationId })
console.log(data[0]?.actionName) // action-ledger.approval.approve
await ledger.close()
