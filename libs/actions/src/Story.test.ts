import {
  agent,
  anEntry,
  approve,
  call,
  createRefunds,
  hold,
  query,
  refundTool,
  rowsRead,
  start,
  user
} from "@countersign/testing"
import { ApprovalService, defineReversalProvider, LedgerStore, PayloadService, Provenance } from "countersign"
import { Effect } from "effect"
import { expect, it } from "vitest"

const open = async (...tools) => {
  const { run } = await start({ tools })
  await run(createRefunds)
  const [ledger, provenance] = await run(Effect.all([LedgerStore, Provenance]))
  const append = async (more) => (await run(ledger.append(anEntry(more)))).entry
  return { run, ledger, append, explain: (id) => run(provenance.explain(id)) }
}

const lines = ({ story }) =>
  story.entries.map((entry) => `${entry.actionName.replace("countersign.", "")} ${entry.status}`)

it("tells the same story from each of its entries, from the request to the reversal and an amendment", async () => {
  const recall = { execute: () => Effect.void, attest: () => Effect.succeed({ outcome: "full" as const }) }
  const { run, append, explain } = await open(
    refundTool({ approval: "required", reversal: { command: "recall" } }),
    defineReversalProvider({ commands: { recall } })
  )
  const approved = async (...args: Parameters<typeof call>) => {
    await run(Effect.flatMap(hold(...args), approve))
    return run(call(...args))
  }
  const { entryId } = await approved(agent(), "refund", { invoice: "i1", amount: 1 })
  await approved(agent(), "refund", { invoice: "i1", amount: 2 })
  const reader = user("u1", { scopes: ["action-ledger:payloads"] })
  await run((await run(PayloadService)).read(reader, { entryId, reasonCode: "curious" }))
  const { value: reversal } = await approved(agent(), "reverse_action", { entryId })
  const amendment = await append({ actionName: "note.add", amendsActionId: entryId })
  await append({ organizationId: "acme", causationActionId: entryId })

  const result = await explain(entryId)
  expect(lines(result).sort()).toEqual(
    [
      ...["invoice.refund", "action.reverse"].flatMap((action) => [
        "approval.requested awaiting_approval",
        "approval.approved approved",
        "approval.used succeeded",
        `${action} requested`,
        `${action} succeeded`
      ]),
      "reversal.recorded reversed",
      "note.add succeeded"
    ].sort()
  )
  for (const { id } of result.story.entries) expect((await explain(id)).story).toEqual(result.story)

  const [claim, request] = result.causes
  const reversed = { outcome: "full", entryId: reversal.reversedByActionId }
  expect(result).toMatchObject({ command: claim, reversal: reversed, amendments: [amendment] })
  expect(await explain(claim.id)).toMatchObject({ command: claim, reversal: reversed })
  for (const id of [reversed.entryId, amendment.id])
    expect(await explain(id)).toMatchObject({ command: claim, reversal: null })
  expect((await explain(result.story.entries[1].id)).command).toEqual(request)
})

it("keeps the commands under one standing approval out of each other's stories", async () => {
  const { run, explain } = await open(refundTool({ approval: "required", policy: { standing: { for: "1 hour" } } }))
  const args = (amount) => [agent(), "refund", { invoice: "i1", amount }] as const
  const approvalId = await run(hold(...args(1)))
  await run((await run(ApprovalService)).approve(user(), { approvalId, confirmed: true, standing: { for: "1 hour" } }))
  for (const amount of [1, 2, 3]) await run(call(...args(amount)))
  for (const amount of [1, 4]) {
    const told = lines(await explain((await run(call(...args(amount)))).entryId))
    expect(told.filter((line) => line.startsWith("invoice."))).toEqual([
      "invoice.refund requested",
      "invoice.refund succeeded"
    ])
    expect(told).toContain("approval.approved approved")
  }
})

it("leaves out the other effects of a recorded cause, and says when a story is cut short", async () => {
  const { run, ledger, append, explain } = await open()
  const job = await append({})
  await run(ledger.appendMany(Array.from({ length: 250 }, () => anEntry({ causationActionId: job.id }))))
  const one = await append({ causationActionId: job.id })
  expect((await explain(one.id)).story).toEqual({ entries: [job, one], whole: true })
  expect((await explain(job.id)).story).toMatchObject({ entries: { length: 200 }, whole: false })
})

it("reads few rows in a ledger where one entry has caused and been amended by nearly all the rest", async () => {
  const { run, append } = await open()
  const [job, alone] = [await append({}), await append({})]
  await run(
    query(`insert into countersign.entries
        (id, action_name, principal_type, principal_id, target_type, target_id, causation_action_id, amends_action_id)
      select gen_random_uuid(), 'a', 'user', 'u', 't', n, '${job.id}', '${job.id}' from generate_series(1, 6000) as n`)
  )
  await run(query("analyze countersign.entries"))
  const { value, rows } = await run(rowsRead("entries", (await run(Provenance)).explain(alone.id)))
  expect(value.story.entries).toEqual([alone])
  expect(rows).toBeLessThan(50)
})
