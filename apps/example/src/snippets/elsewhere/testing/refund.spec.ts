import assert from "node:assert/strict"
import { test } from "node:test"
import { openTestLedger } from "countersign/testing"
import { refund } from "./tools.js"

test("a refund waits for approval", async (t) => {
  const ledger = await openTestLedger({ config: { tools: [refund] } })
  t.after(ledger.close)
  const call = () => ledger.call({ callerType: "agent", agentId: "support" }, refund, { paymentId: "pay_1" })

  await assert.rejects(call, { code: "APPROVAL_REQUIRED" })
  await ledger.approve()
  assert.equal((await call()).value, "Refunded pay_1")
})
