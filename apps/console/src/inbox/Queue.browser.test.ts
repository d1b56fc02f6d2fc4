import { expect, it } from "vitest"
import { audit, auditSmall, button, phone, sees, useBrowser } from "../browser.fixture.js"
import { office } from "./inbox.fixture.js"

const open = useBrowser()
const confirmed = { confirmed: true }

it("lists the request that expires first out of 205, and keeps the reader's place", async () => {
  const { noor, priya, as, hold } = await office()
  const ids = [await hold({ id: "INV-0" })]
  const agents = await Promise.all(["a", "b", "c", "d"].map((id) => as(`agent:${id}`, { scopes: ["billing"] })))
  for (let n = 1; n < 205; n++) ids.push((await agents[n % 4].call("refund", { id: `INV-${n}` })).approvalId)
  const deny = (n: number) => priya(`POST /approvals/${ids[n]}/deny`, confirmed)
  const page = await open(await noor.link())
  const row = (n: number) => page.locator(`a[data-row][href$="${ids[n]}"]`)
  const top = async (n: number) => Math.round((await row(n).boundingBox())!.y)
  const focus = () => page.locator(":focus").innerText()
  expect(await page.locator("a[data-row]").first().innerText()).toContain("INV-0")

  await row(3).hover()
  const aimedAt = await top(3)
  await deny(1)
  await sees(row(1), "No longer listed")
  expect(await top(3)).toBe(aimedAt)
  await page.mouse.move(900, 400)
  await row(1).waitFor({ state: "detached" })

  await row(40).focus()
  await page.keyboard.press("Enter")
  await page.locator("button:enabled", { hasText: "Approve" }).waitFor()
  for (const key of ["a", "Enter"]) await page.keyboard.press(key)
  await button(page.locator("dialog"), "Confirm approval").click({ trial: true })
  await page.keyboard.press("Control+Enter")
  await sees(page, "You approved this.")
  await expect.poll(() => page.locator("a:focus").getAttribute("href")).toContain(ids[41])
  await page.keyboard.press("j")
  expect(await focus()).toContain("INV-41")

  await page.setViewportSize(phone)
  await page.locator(".back").click()
  await row(60).scrollIntoViewIfNeeded()
  const left = await top(60)
  await row(60).click()
  await page.locator("button:enabled", { hasText: "Approve" }).waitFor()
  await deny(2)
  await row(2).waitFor({ state: "detached" })
  await page.goBack()
  await expect.poll(focus).toContain("INV-60")
  expect(Math.abs((await top(60)) - left)).toBeLessThanOrEqual(1)
})

it("filters, and denies many at once, saying which it could not", async () => {
  const { noor, priya, hold, stateOf } = await office()
  const ids = [await hold({ id: "INV-1" }), await hold({ id: "INV-2" }), await hold({ id: "INV-3" })]
  const spared = await hold({ id: "INV-4" }, "write_off")
  const page = await open(await noor.link(), { viewport: phone, hasTouch: true })
  await sees(page, "INV-4")
  await button(page, "Filter").click()
  await page.getByLabel("Action").fill("invoice.*")
  await page.getByLabel("Risk").selectOption("high")
  await page.getByLabel("Asked in").selectOption("1h")
  await audit(page, "filters")
  await auditSmall(page, "filters")
  await button(page, "Apply").click()
  await page.getByText("INV-4").waitFor({ state: "detached" })
  await button(page, "Select").click()
  await button(page, "Select all").click()
  await audit(page, "selecting")
  await auditSmall(page, "selecting")
  await button(page, "Deny 3").click()
  await page.getByLabel("Comment").fill("The job ran twice.")
  await priya(`POST /approvals/${ids[1]}/approve`, confirmed)
  await button(page, "Confirm denial").click()
  await sees(page.getByRole("alert"), "Denied 2 of 3.")
  expect(await page.getByRole("list", { name: "Requests to deny" }).innerText()).toMatch(
    /^[^\n]*INV-2\s+apr_\w+\s+.*approved by user:priya/
  )
  await audit(page, "deny-many")
  const denied = { status: "denied", comment: "The job ran twice." }
  expect(await Promise.all([...ids, spared].map(stateOf))).toMatchObject([
    denied,
    { status: "approved" },
    denied,
    { status: "pending" }
  ])
})
