import { anEntry } from "@countersign/testing"
import { SqlClient } from "@effect/sql"
import { LedgerStore } from "countersign"
import { Effect } from "effect"
import { afterEach, expect, it, vi } from "vitest"
import { audit, auditSmall, button, goTo, region, sees, useBrowser } from "../browser.fixture.js"
import { own, serve } from "../server.fixture.js"
import { operate } from "./operations.fixture.js"

const open = useBrowser()

const execute = (text: string) => Effect.flatMap(SqlClient.SqlClient, (sql) => sql.unsafe(text))

afterEach(() => void vi.unstubAllEnvs())

it("names what each change is about, keeps its dialog through a refusal and a refresh, and confirms it", async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  const { run, as, staff, agentOf } = await serve()
  const maria = await staff("maria")
  const agent = await agentOf(maria)
  const { entryId } = await agent.call("send", { id: "INV-3" })
  const contested = (await agent.call("send", { id: "INV-4" })).entryId
  for (const [workerSession, leaseGeneration] of [
    ["worker-1", "7"],
    ["worker-2", "1"]
  ]) {
    const session = { workerSession, task: "month-end" }
    await maria("POST /sessions", { ...session, leaseGeneration: "3" })
    await maria("POST /envelopes", { ...session, leaseGeneration, body: "Stop." })
    const worker = await as("agent:w", { envelopeSession: session })
    await worker("POST /session/envelopes/1/receive", { leaseGeneration: "3" })
  }

  const page = await open(await (await staff("sam", own("read"))).link())
  const { dialog, row, refresh, focused, act } = operate(page)
  await page.getByRole("link", { name: "Operations" }).click()
  for (const [section, need] of [
    ["Unknown outcomes", "To resolve one, your sign-in needs the scope action-ledger:operate."],
    ["Blocked sessions", "your sign-in needs the scope action-ledger:control."],
    ["Exporters", "To see these, your sign-in needs the scope action-ledger:operate."],
    ["Delegations", "the scope action-ledger:delegate or action-ledger:operate."]
  ]) {
    await sees(region(page, section), need)
  }
  await audit(page, "operations-reader")

  await page.goto(await maria.link())
  await page.getByRole("link", { name: "Operations" }).click()
  await sees(page, "No worker is running")
  await audit(page, "operations")

  // Someone else is faster, and a refresh takes the row away.
  await button(row("INV-4"), "Resolve").click()
  await page.getByLabel("It happened").check()
  await page.getByLabel("How you know").fill("It is in the outbox.")
  const other = { outcome: "did_not_happen", reason: "No trace.", confirmed: true }
  await (
    await staff("noor")
  )(`POST /unresolved-actions/${contested}/resolve`, other)
  await refresh()
  await sees(dialog.getByRole("alert"), "This has left the list")
  await button(dialog, "Record the outcome").click()
  await sees(dialog.getByRole("alert"), "already on record, so your answer was not added")
  expect(await page.getByLabel("How you know").inputValue()).toBe("It is in the outbox.")
  await audit(page, "resolve-refused")
  await auditSmall(page, "resolve-refused")
  await button(dialog, "Cancel").click()
  await expect.poll(focused).toBe("Unknown outcomes")

  const commandId = await row("INV-3").locator("code").innerText()
  expect(await maria(`GET /commands/${commandId}`)).toMatchObject({ entryId })
  await act("INV-3", "Resolve", "Record the outcome", /invoice.send on invoice INV-3 is on record/, async () => {
    await sees(dialog, commandId)
    await page.getByLabel("It did not happen").check()
    await page.getByLabel("How you know").fill("Not in the outbox.")
  })
  await expect.poll(focused).toBe("Unknown outcomes")
  await audit(page, "receipt")

  await act("worker-1", "Rebind", "Rebind the session", "worker-1 is rebound", async () => {
    expect(await page.getByLabel("New lease generation").inputValue()).toBe("7")
    await page.getByLabel("New lease generation").fill("0")
    await button(page, "Rebind the session").click()
    await sees(dialog.getByRole("alert"), "a lease generation above 3")
    await page.getByLabel("New lease generation").fill("7")
  })
  await button(row("worker-2"), "Rebind").click()
  expect(await page.getByLabel("New lease generation").inputValue()).toBe("4")
  await page.keyboard.press("Escape")
  await expect.poll(focused).toBe("Rebind")
  await act("worker-2", "Unblock", "Unblock the session", "worker-2 is no longer blocked")

  const worker = await as("agent:w", { envelopeSession: { workerSession: "worker-1", task: "month-end" } })
  await act("worker-1", "Confine", "Set the packages", "new limits", () =>
    page.getByLabel("Packages").fill("a.b, docs")
  )
  await act("worker-1", "Stop", "Stop the agent", "worker-1 is stopped")
  await expect.poll(focused).toBe("Resume")
  await act("worker-1", "Instruct", "Send the instruction", "gets the instruction", () =>
    page.getByLabel("Instruction").fill("Wait for me.")
  )
  await sees(row("worker-1"), /Stopped.*has not received/s)
  expect(await worker("POST /session/receive", {})).toMatchObject({
    stopped: true,
    instructions: ["Stop.", "Wait for me."]
  })
  await act("worker-1", "Resume", "Resume the agent", "worker-1 may go on")
  await sees(row("worker-1"), /Confined.*Keeps to a.b, docs/s)

  expect((await maria(`GET /entries?causationActionId=${entryId}&limit=1`)).data).toMatchObject([
    { principalId: "maria", event: { outcome: "did_not_happen", reason: "Not in the outbox." } }
  ])
  expect((await maria("GET /sessions?order=asc")).data).toMatchObject([
    { leaseGeneration: "7" },
    { leaseGeneration: "3" }
  ])
  // No worker has indexed anything.
  await goTo(page, `ledger?text=${commandId}`)
  await page.getByRole("link", { name: "countersign.command.resolved" }).click()
  await sees(region(page, "Entry"), commandId)

  // As if the database's clock had been a day ahead, and a worker had died then.
  await run(execute("select setval('countersign.floor', (extract(epoch from now() + interval '1 day') * 1e6)::bigint)"))
  await run(execute("insert into countersign.workers values ('dead', now() + interval '1 day', now(), '30 seconds')"))
  await run(execute("update countersign.log set problem = 'Run `countersign verify`.'"))
  await staff("lena")
  await goTo(page, "operations")
  await sees(page, "ahead of the database's clock")
  await sees(page.getByRole("status"), "The log is not being signed. Run countersign verify.")
  await sees(page, "No worker is running")
  await audit(page, "warnings")
})

it("finds a delegation and what it really has left, and follows a failing job until it succeeds", async () => {
  let failure: object | null = { code: "ECONNREFUSED" }
  const notes = async () => (failure ? Promise.reject(Object.assign(new Error("Ada's note"), failure)) : "a note")
  const { run, as, staff, startWorker } = await serve({ hydrators: { notes } })
  const maria = await staff("maria")
  const lend = (from, id: string, more: object) => from("POST /delegations", { to: { type: "agent", id }, ...more })
  const parent = await lend(maria, "planner", { scopes: ["billing", ...own("delegate")], budget: 3 })
  const planner = await as("agent:planner", { delegationId: parent.id })
  const child = await lend(planner, "helper", { scopes: ["billing"], budget: 2 })
  for (const id of ["INV-1", "INV-2"]) await planner.call("send", { id })
  const attachments = [{ payloadKind: "note", source: { hydrator: "notes", key: "n1" } }]
  const declare = Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry(), { attachments }))
  const [{ entry }] = await run(Effect.all([declare, declare]))

  const page = await open(await maria.link())
  const { dialog, row, refresh, focused, act } = operate(page)
  await page.getByRole("link", { name: "Operations" }).click()
  await sees(row(parent.id), "1 of 3 calls left")
  await page.getByLabel("Search delegations").fill("HELP")
  await page.keyboard.press("Enter")
  await row(parent.id).waitFor({ state: "detached" })
  await sees(row(child.id), "1 call left, which is all that a delegation above it has")

  let release = () => {}
  const released = new Promise<void>((resolve) => (release = resolve))
  await page.route("**/revoke", (route) => released.then(() => route.fulfill({ status: 504, body: "" })), { times: 1 })
  await act(child.id, "Revoke", "Revoke the delegation", "The delegation to agent helper is revoked.", async () => {
    await sees(dialog, child.id)
    await page.getByLabel("Comment").fill("It is done.")
    await button(dialog, "Revoke the delegation").click()
    await button(dialog, "Sending…").waitFor()
    expect(await button(dialog, "Cancel").isDisabled()).toBe(true)
    for (let presses = 0; presses < 2; presses++) await page.keyboard.press("Escape")
    release()
    await sees(dialog.getByRole("alert"), "It may have gone through all the same")
  })
  await sees(row(child.id), "Revoked")
  await expect.poll(focused).toBe("Delegations")
  expect((await maria(`GET /entries?targetId=${child.id}&limit=1`)).data[0].event.comment).toBe("It is done.")

  await startWorker()
  await expect.poll(async () => (await maria("GET /jobs?status=retrying")).data.length, { timeout: 10_000 }).toBe(2)
  // As after some days of failures.
  const giveUp = () =>
    expect
      .poll(async () => {
        await run(execute("update countersign_jobs._private_jobs set attempts = max_attempts where locked_at is null"))
        return (await maria("GET /jobs")).data.length
      })
      .toBe(2)
  await giveUp()
  await refresh()
  await sees(row(entry.id), /Given up.*Hydrator notes failed with Error \(ECONNREFUSED\)/s)
  failure = { status: 503 }
  await act(entry.id, "Retry now", "Retry the job", "It stays in the list until it succeeds.")
  expect(await row(entry.id).count()).toBe(1)
  await sees(row(entry.id), /Failing.*\(status 503\)/s)
  await audit(page, "jobs")
  await row(entry.id).getByRole("link", { name: "Fetching an attachment" }).click()
  await sees(region(page, "Not fetched yet"), "(status 503)")
  await audit(page, "not-fetched")

  await giveUp()
  failure = null
  await page.goBack()
  await button(page, "Retry these 2 now").click()
  await button(dialog, "Retry the jobs").click()
  await sees(page, "No job is failing.")
})
