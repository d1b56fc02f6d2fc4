import assert from "node:assert/strict"
import { test } from "node:test"
import { openTestLedger } from "countersign/testing"

const rules = {
  actions: [{ name: "site.deploy" }],
  rules: [{ name: "office-hours", action: "site.deploy", when: "now.getHours() < 17", then: "allow" }]
} as const

test("a deploy in the evening is held", async (t) => {
  const ledger = await openTestLedger({ config: { rules }, startAt: "2030-01-07T09:00:00Z" })
  t.after(ledger.close)
  const deploy = () => ledger.client({ userId: "ana" }).run("site.deploy", {}, () => "deployed")

  assert.equal(await deploy(), "deployed")
  ledger.passTime("9 hours")
  await assert.rejects(deploy, { code: "APPROVAL_REQUIRED" })
})
