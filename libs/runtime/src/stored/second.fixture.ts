// A program written against the second release, for what that added: rules, limits, commands that run elsewhere,
// standing approvals, offers and minimums of retention. Later releases must run it as it is, on what it stored then.
import { defineTool, openLedger } from "countersign/promises"
import { z } from "zod"
import { agent, note, owner } from "./program.fixture.js"

const rules = {
  actions: [{ name: "payout.send", targetType: "payout", commandTargetField: "id", summary: "Pay {{ input.cents }}" }],
  rules: [
    { name: "small", action: "payout.*", when: "input.cents <= 100", then: "allow" },
    {
      name: "daily",
      action: "payout.*",
      limit: { sum: "input.cents", per: "input.id", within: "24h", max: 5000 },
      then: "hold"
    },
    {
      name: "large",
      action: "payout.*",
      when: "input.cents > 100",
      then: "hold",
      policy: { standing: { for: "8h", uses: 5 }, escalation: [{ after: "1h" }] }
    }
  ]
} as const

export const openSecond = async (databaseUrl: string) => {
  const ran: Array<string> = []
  const credit = defineTool({
    name: "credit",
    description: "credit",
    input: z.strictObject({ id: z.string(), cents: z.int() }),
    action: { name: "payout.credit", targetType: "payout", commandTargetField: "id", approval: "conditional" },
    handler: async ({ id, cents }) => (ran.push(id), cents)
  })
  const masterKey = Buffer.from("a master key only for this test.").toString("base64")
  const config = { deployment: "second", tools: [credit], rules, retention: { books: { keepAtLeast: "3650 days" } } }
  const ledger = await openLedger({ databaseUrl, masterKey, config })
  const pay = (key: string, cents: number, effect = () => (ran.push(key), { paid: key })) =>
    ledger.client(agent).run("payout.send", { id: "p1", cents }, effect, { key })
  const give = (cents: number) =>
    ledger.call(agent, "credit", { id: "c1", cents }, { idempotencyKey: `credit ${cents}` })
  return { ledger, ran, pay, give }
}

const heldBy = (call: Promise<unknown>): Promise<string> => call.catch((error) => error.approvalId)

export const storeSecond = async (databaseUrl: string): Promise<void> => {
  const { ledger, pay, give } = await openSecond(databaseUrl)
  await pay("allowed", 50)
  await pay("unknown", 60, () => Promise.reject(new Error("No answer"))).catch(() => {})
  const standing = { for: "1 hour", uses: 2 } as const
  await ledger.approvals.approve(owner, { approvalId: await heldBy(pay("approved", 200)), confirmed: true, standing })
  await pay("approved", 200)
  await pay("standing", 300)
  await ledger.approvals.offer(owner, {
    approvalId: await heldBy(give(900)),
    input: { id: "c1", cents: 800 },
    confirmed: true
  })
  await give(800)
  await ledger.approvals.cancel(owner, { approvalId: await heldBy(give(700)), comment: "Not wanted" })
  const attachments = [{ payloadKind: "text", contents: "kept", subjects: ["person:3"], retentionPolicy: "books" }]
  await ledger.append(note, { attachments })
  await ledger.payloads.erase(owner, { subject: "person:3" })
  await ledger.close()
}
