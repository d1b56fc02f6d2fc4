import { createClient } from "countersign/client"

const countersign = createClient() // reads COUNTERSIGN_URL and COUNTERSIGN_TOKEN
const input = { paymentId: "pay_2", cents: 25_000 }

const refund = async () => {
  console.log("Refunding") // Call your payment provider here.
  return { refundId: "re_2" }
}

const { refundId } = await countersign.run("payment.refund", input, refund, {
  key: "refund-pay_2",
  wait: true,
  onHeld: ({ approvalId }) => console.log(`Waiting for: npx countersign approvals approve ${approvalId}`)
})
console.log(refundId)
