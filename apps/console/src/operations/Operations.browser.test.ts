import { anEntry } from "@countersign/testing"
import { SqlClient } from "@effect/sql"
import { functionSink, LedgerStore } from "countersign"
import { Effect } from "effect"
import { afterEach, expect, it, vi } from "vitest"
import { audit, button, region, sees, useBrowser } from "../browser.fixture.js"
import { serve } from "../server.fixture.js"

const open = useBrowser()

afterEach(() => void vi.unstubAllEnvs())

it("shows what needs an operator, and puts each right after a confirmation", async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  const sink = functionSink(() => Promise.reject(new Error("<b>The warehouse</b> is full.")))
  const { run, as, staff, agentOf, startWorker } = await serve({
    exporters: [{ name: "warehouse", sink }],
    hydrators: { notes: async () => "a note" }
  })
  const maria = await staff("maria")
  const { entryId } = await (await agentOf(maria)).call("send", { id: "INV-3" })
  for (const workerSession of ["worker-1", "worker-2"]) {
    const session = { workerSession, task: "month-end" }
    await maria("POST /sessions", { ...session, leaseGeneration: "1" })
    await maria("POST /envelopes", { ...session, leaseGeneration: "2", body: "Stop." })
    const worker = await as("agent:w", { envelopeSession: session })
    await worker("POST /session/envelopes/1/receive", { leaseGeneration: "1" })
  }
  const attachments = [{ payloadKind: "note", source: { hydrator: "notes", key: "n1" } }]
  await run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry(), { attachments })))
  await run(
    Effect.flatMap(
      SqlClient.SqlClient,
      (sql) => sql`update countersign_jobs._private_jobs set attempts = max_attempts, last_error = 'It timed out.'
    where payload::text like '%payloadId%'`
    )
  )
  await startWorker()
  await expect.poll(async () => (await maria("GET /exporters")).data.map(({ state }) => state)).toContain("failing")

  const page = await open(await maria.link())
  await page.getByRole("link", { name: "Operations" }).click()
  await sees(region(page, "Exporters"), "<b>The warehouse</b> is full.")
  await sees(region(page, "Exporters"), /entries behind/)
  await sees(region(page, "Failed jobs"), "It timed out.")
  await audit(page, "operations")

  const act = async (row: string, opener: string, confirmer: string, fill = async () => {}) => {
    await button(page.getByRole("listitem").filter({ hasText: row }), opener).click()
    await fill()
    await button(page, confirmer).click()
    await page.getByRole("dialog").waitFor({ state: "detached" })
  }
  await act("INV-3", "Resolve", "Record the outcome", async () => {
    await page.getByLabel("It did not happen").check()
    await page.getByLabel("How you know").fill("Not in the outbox.")
  })
  await act("worker-1", "Rebind", "Rebind the session", async () => {
    await page.getByLabel("New lease generation").fill("0")
    await button(page, "Rebind the session").click()
    await sees(page.getByRole("dialog").getByRole("alert"), /generation/i)
    await page.getByLabel("New lease generation").fill("2")
  })
  await act("worker-2", "Unblock", "Unblock the session")
  const worker = await as("agent:w", { envelopeSession: { workerSession: "worker-1", task: "month-end" } })
  const row = region(page, "Sessions").getByRole("listitem").filter({ hasText: "worker-1" })
  await row.waitFor()
  await act("worker-1", "Confine", "Set the packages", () => page.getByLabel("Packages").fill("file.read, docs"))
  await act("worker-1", "Stop", "Stop the agent")
  await act("worker-1", "Instruct", "Send the instruction", () => page.getByLabel("Instruction").fill("Wait for me."))
  await sees(row, /Stopped.*has not received/s)
  await audit(page, "sessions")
  expect(await worker("POST /session/receive", {})).toMatchObject({
    stopped: true,
    instructions: ["Stop.", "Wait for me."]
  })
  await act("worker-1", "Resume", "Resume the agent")
  await sees(row, /Confined.*Keeps to file.read, docs/s)
  await act("warehouse", "Pause", "Pause the exporter")
  await act("It timed out.", "Retry", "Retry the job")
  await act("50 calls", "Revoke", "Revoke the delegation")

  for (const calm of [
    "No outcome is in doubt",
    "No control session",
    "Paused",
    "No job has run out",
    "No one is acting"
  ]) {
    await sees(page, calm)
  }
  expect((await maria(`GET /entries?causationActionId=${entryId}&limit=1`)).data).toMatchObject([
    { principalId: "maria", event: { outcome: "did_not_happen", reason: "Not in the outbox." } }
  ])
  expect((await maria("GET /sessions?order=asc")).data).toMatchObject([
    { leaseGeneration: "2" },
    { leaseGeneration: "1" }
  ])
})
