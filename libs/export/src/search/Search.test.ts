import { agent, anEntry, call, hold, query, start, user } from "@countersign/testing"
import {
  ApprovalService,
  BackgroundWorker,
  defineTool,
  DelegationService,
  LedgerStore,
  SearchService
} from "countersign"
import { Effect, FastCheck, Schema } from "effect"
import { expect, it } from "vitest"

const index = Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce)

const open = async (config = {}) => {
  const harness = await start(config)
  const [ledger, { search }] = await harness.run(Effect.all([LedgerStore, SearchService]))
  const find = async (text: string, more = {}) =>
    (await harness.run(search({ text, ...more }))).data.map(({ targetId }) => targetId)
  return { ...harness, ledger, search, find }
}

it("finds entries by their words within one organization, says when it is behind, and takes any text", async () => {
  const { run, fail, ledger, search, find } = await open()
  const attachments = [{ payloadKind: "note", contents: { text: "confidential" } }]
  const { entry } = await run(
    ledger.append(anEntry({ targetId: "a", summary: "Refund for Zoë Ünal" }), { attachments })
  )
  await run(
    ledger.appendMany([
      anEntry({ targetId: "INV-42", actionName: "invoice.refund", status: "failed", summary: "退款失败" }),
      anEntry({ targetId: "foreign", organizationId: "acme", summary: "Refund" }),
      anEntry({ targetId: "long", summary: "x".repeat(4000) })
    ])
  )
  expect(await run(search({ text: "refund" }))).toEqual({ data: [], nextCursor: null, behindSince: entry.occurredAt })
  await run(index)
  expect(await run(search({ text: "ZOE unal" }))).toEqual({ data: [entry], nextCursor: null, behindSince: null })

  const expected = {
    refund: ["INV-42", "a"],
    "ref*": ["INV-42", "a"],
    ref: [],
    "inv-42": ["INV-42"],
    "invoice.refund": ["INV-42"],
    退款: ["INV-42"],
    [entry.id.toUpperCase()]: ["a"],
    ["x".repeat(4000)]: ["long"],
    "refund' | !zoe \\ \u0000 \ud800": ["a"],
    confidential: [],
    " *&! ": []
  }
  for (const [text, found] of Object.entries(expected)) expect(await find(text), text).toEqual(found)
  expect(await find("refund", { status: "failed" })).toEqual(["INV-42"])
  expect(await find("refund", { organizationId: "acme" })).toEqual(["foreign"])
  expect(await fail(search({ text: "x".repeat(5000) }))).toMatchObject({ field: "text" })
  for (const text of FastCheck.sample(FastCheck.fullUnicodeString(), { seed: 1, numRuns: 50 })) await find(text)

  await run(ledger.append(anEntry({ organizationId: "acme" })))
  expect((await run(search({ text: "refund" }))).behindSince).toBeNull()
  expect((await run(search({ text: "refund", organizationId: "acme" }))).behindSince).not.toBeNull()
})

it("finds a command, a request, a standing approval, a delegation and an entry by id, with or without the index", async () => {
  const policy = { standing: { for: "1 hour" } }
  const tool = defineTool({
    name: "refund",
    description: "",
    input: Schema.Struct({ invoice: Schema.String }),
    action: {
      name: "invoice.refund",
      targetType: "invoice",
      commandTargetField: "invoice",
      approval: "required",
      policy
    },
    handler: () => Effect.succeed(1)
  })
  const { run, ledger, search } = await open({ tools: [tool] })
  const input = { invoice: "i1" }
  const approvalId = await run(hold(agent(), "refund", input))
  const vote = { approvalId, confirmed: true, standing: { for: "1 hour" } }
  const { standingId } = await run(Effect.flatMap(ApprovalService, ({ approve }) => approve(user(), vote)))
  await run(call(agent(), "refund", input))
  const delegation = await run(
    Effect.flatMap(DelegationService, ({ grant }) => grant(user(), { to: { type: "agent", id: "a" }, scopes: [] }))
  )
  const all = (await run(ledger.list({}))).data
  const idsIn = (prefix: string) => all.filter(({ stream }) => stream?.startsWith(prefix)).map(({ id }) => id)
  const commandId = all.find(({ stream }) => stream?.startsWith("command/"))!.stream!.slice("command/".length)
  const found = async (text: string, more = {}) => (await run(search({ text, ...more }))).data.map(({ id }) => id)

  for (const [text, kind] of [
    [` ${commandId.toUpperCase()}.2 `, "command"],
    [approvalId, "approval"],
    [standingId, "standing"],
    [delegation.id, "delegation"],
    [delegation.grantedActionId, "delegation"]
  ]) {
    expect(idsIn(kind), kind).not.toEqual([])
    expect([await found(text), await found(text, { organizationId: "acme" })], kind).toEqual([idsIn(kind), []])
  }

  const { entry } = await run(ledger.append(anEntry({ summary: `About ${commandId}` })))
  await run(index)
  const { data, nextCursor: cursor } = await run(search({ text: commandId, limit: 2 }))
  expect([...data.map(({ id }) => id), ...(await found(commandId, { cursor }))]).toEqual([
    entry.id,
    ...idsIn("command")
  ])
  expect(await found(delegation.id)).toEqual(idsIn("delegation"))
})

it("pages through matches that lie beyond the nearest entries, in both orders and under filters", async () => {
  const { run, ledger, search } = await open()
  const rare = [0, 1, 2, 3, 1100, 2296, 2297, 2298, 2299]
  const foreign = anEntry({ organizationId: "acme", summary: "rare" })
  const inputs = Array.from({ length: 2300 }, (_, at) =>
    anEntry({ targetId: String(at), summary: rare.includes(at) ? "rare" : "", principalId: at === 1 ? "u2" : "u1" })
  )
  await run(ledger.appendMany([foreign, ...inputs, foreign]))
  await run(index)
  const all = async (more: object) => {
    const found: Array<number> = []
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await run(search({ text: "rare", limit: 2, cursor, ...more }))
      found.push(...page.data.map(({ targetId }) => Number(targetId)))
      cursor = page.nextCursor
    }
    return found
  }
  expect(await all({})).toEqual(rare.toReversed())
  expect(await all({ order: "asc" })).toEqual(rare)
  expect(await all({ principalId: "u1", limit: 50 })).toEqual(rare.toReversed().filter((at) => at !== 1))
  expect(await all({ principalId: "u2" })).toEqual([1])
  expect(await run(query("select count(*)::integer from countersign.search_words"))).toEqual([{ count: 2302 }])
})

it("keeps no index when search is turned off", async () => {
  const { run } = await start({ search: false })
  await run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry())))
  await run(index)
  expect(await run(query("select from countersign.search_words"))).toEqual([])
})
