import { openLedger } from "countersign/promises"

const ledger = await openLedger({ config: { rules: "countersign.yaml" } })
const countersign = ledger.client({ callerType: "agent", agentId: "support" })
console.log(await countersign.run("payment.refund", { paymentId: "pay_3", cents: 900 }, () => "Refunded"))
await ledger.close()
