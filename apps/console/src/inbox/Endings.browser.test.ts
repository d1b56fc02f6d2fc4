// What a request's page says, and offers, once something has happened to the request.
import { expect, it } from "vitest"
import { audit, auditSmall, button, goTo, region, sees, useBrowser } from "../browser.fixture.js"
import { office, payTool } from "./inbox.fixture.js"

const open = useBrowser()
const confirmed = { confirmed: true }

it("keeps a denial's text when another vote comes first, and withdraws the approval with it", async () => {
  const { noor, priya, hold, stateOf } = await office()
  const [overtaken, repeated] = [await hold({ id: "INV-1" }), await hold({ id: "INV-2" })]
  const page = await open(await noor.link())
  await page.getByRole("link", { name: "INV-1" }).click()
  await button(page, "Deny").click()
  await page.getByLabel("Comment").fill("It was paid twice ⚠\ufe0f")
  await priya(`POST /approvals/${overtaken}/approve`, { ...confirmed, comment: "Looks fine." })
  await sees(page.getByRole("alert"), "priya approved this.")
  await audit(page, "overtaken")
  await auditSmall(page, "overtaken")
  await sees(page.getByRole("dialog"), overtaken)
  expect(await button(page, "Confirm denial").isDisabled()).toBe(true)
  await button(page, "Withdraw the approval instead").click()
  await button(page, "Confirm withdrawal").click()
  await sees(page, "It is withdrawn.")
  expect(await page.getByRole("status").filter({ hasText: "You withdrew this" }).innerText()).toMatch(
    /\.\s+It was paid twice ⚠\ufe0f\s*$/
  )
  expect(await stateOf(overtaken)).toMatchObject({ cancellation: { by: { id: "noor" } }, comment: "Looks fine." })
  await audit(page, "withdrawn")
  await auditSmall(page, "withdrawn")

  await goTo(page, `approvals/${repeated}`)
  await button(page, "Deny").click()
  await page.getByLabel("Comment").fill("The wrong customer.")
  // Another tab of hers is faster, and the server answers this repeat with a success.
  await page.route("**/deny", async (route) => {
    await noor(`POST /approvals/${repeated}/deny`, confirmed)
    await route.continue()
  })
  await button(page, "Confirm denial").click()
  await sees(page.getByRole("alert"), "Your vote to deny is already on record")
  expect(await page.getByLabel("Comment").inputValue()).toBe("The wrong customer.")
  expect(await page.getByText(/Your \w+ is recorded/).count()).toBe(0)
})

it("lifts a denial, withdraws a pending request, and says that a requester's authority has ended", async () => {
  const { noor, priya, agent, agentOf, hold } = await office()
  const denied = await hold({ id: "INV-1" })
  await priya(`POST /approvals/${denied}/deny`, confirmed)
  const { approvalId } = await (await agentOf(priya)).call("refund", { id: "INV-2" })
  const page = await open(await noor.link())
  await sees(page, "Waiting for you")
  await goTo(page, `approvals/${denied}`)
  await button(page, "Reopen").click()
  await button(page, "Confirm reopening").click()
  await sees(page, "The denial has been lifted")
  expect(await agent.call("refund", { id: "INV-1" })).toMatchObject({ code: "APPROVAL_REQUIRED" })

  await goTo(page, `approvals/${approvalId}`)
  await button(page, "Approve").click({ trial: true })
  await priya(`POST /delegations/${(await priya("GET /delegations")).data[0].id}/revoke`, {})
  await sees(page, "The requester's authority has ended: its delegation was revoked")
  expect([await button(page, "Approve").isDisabled(), await button(page, "Deny").isDisabled()]).toEqual([true, false])
  await audit(page, "authority-ended")
  await button(page, "Withdraw").click()
  await button(page, "Confirm withdrawal").click()
  await sees(page, ", and gave no reason.")
})

it("puts a run's outcome first, and shows a voter again what they decided", async () => {
  const { noor, priya, agent, hold } = await office({ tools: [payTool()] })
  for (const [by, euros] of [
    [noor, 13],
    [noor, 900],
    [priya, 7]
  ] as const) {
    const input = { id: `INV-${euros}`, euros }
    await by(`POST /approvals/${await hold(input, "pay")}/approve`, confirmed)
    await agent.call("pay", input)
  }
  const page = await open(await noor.link())
  await page.getByRole("link", { name: "Decided" }).click()
  const rows = page.getByRole("list", { name: "Your recent decisions" }).getByRole("link")
  await sees(rows, "Pay €13")
  expect(await rows.allInnerTexts()).toEqual([expect.stringContaining("€900"), expect.stringContaining("€13")])
  await audit(page, "decided")
  await auditSmall(page, "decided")
  await rows.first().click()
  await sees(page, "The command ran and succeeded.")
  await sees(region(page, "Command"), /^900$/)
  await rows.last().click()
  await sees(page, "The command ran and failed.")
  await audit(page, "ran")
  await page.getByRole("link", { name: "See what happened" }).click()
  await sees(page, "This entry records its start.")
  expect(await page.locator("main header").first().innerText()).toMatch(/^invoice\.pay\s+Failed/)
  await audit(page, "what-happened")
  await auditSmall(page, "what-happened")
})

it("says who may decide now and next, and turns Approve off for a sign-in that is too old", async () => {
  const escalation = [
    { after: "1 millis", admit: { approvers: ["noor"] } },
    { after: "1 hour", admit: { approverScope: "finance" } }
  ]
  const { noor, hold } = await office({
    tools: [payTool({ approvers: ["lena"], escalation, signedInWithin: "10 minutes" })]
  })
  await hold({ id: "INV-1", euros: 1500 }, "pay")
  const page = await open(await noor.link())
  await page.getByRole("link", { name: "INV-1" }).click()
  await sees(page, "Approving this needs a sign-in within the last 10 min.")
  await sees(page, /Sign in again|Signing in again/)
  expect(await region(page, "Votes").innerText()).toMatch(/From lena or noor\s[^]*holders of finance may decide too/)
  expect(await button(page, "Approve").isDisabled()).toBe(true)
  await audit(page, "sign-in-too-old")
  await auditSmall(page, "sign-in-too-old")
  await button(page, "Deny").click()
  await button(page, "Confirm denial").click()
  await sees(page, "You denied this.")
})
