import { draft, type EntryInput, newId } from "@countersign/model"
import { enqueue } from "@countersign/sql"
import { agent, anEntry, connectTo, describeOnServer, serverDatabase, untilWaiting } from "@countersign/testing"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { Journal } from "./Journal.js"
import { openLedger } from "./ledger.fixture.js"

describe("append", () => {
  it("writes an entry with its details in one statement, and enqueues nothing", async () => {
    const { run, ledger, database, statementsOf } = await openLedger()
    const details = {
      reportedAt: "2020-01-02T03:04:05.678901Z",
      summary: '"quoted"\r\n\u001b[2J<script>\\u0000 😀',
      mutationDetail: { commandInputRef: "s3://in", reversalKind: "revert" },
      sensitiveReadDetail: { reasonCode: "support", disclosedFieldSet: ["passport"] },
      payloads: [{ payloadKind: "scan", storageRef: "s3://scan" }]
    } as const
    for (const idempotencyKey of [null, "k"]) {
      const [{ entry }, statements] = await statementsOf(ledger.append(anEntry({ ...details, idempotencyKey })))
      expect(statements).toHaveLength(1)
      expect(entry).toMatchObject({ ...details, occurredAt: expect.stringMatching(/\.\d{6}Z$/) })
      expect(await run(ledger.get(entry.id))).toEqual(entry)
    }
    expect(await run(database.query("select from countersign_jobs.jobs"))).toEqual([])
  })

  it("commits and rolls back with the caller's transaction", async () => {
    const { run, fail, ledger, database, targets } = await openLedger()
    await fail(database.transaction(Effect.zip(ledger.append(anEntry({ targetId: "undone" })), Effect.fail("no"))))
    await run(database.transaction(ledger.append(anEntry({ targetId: "kept" }))))
    expect(await targets()).toEqual(["kept"])
  })

  it("replays a repeat, and refuses other content without failing the transaction", async () => {
    const { run, ledger, database, targets } = await openLedger()
    const keyed = anEntry({ idempotencyKey: "k", reportedAt: "2020-01-02T03:04:05.000001Z", mutationDetail: {} })
    const first = await run(ledger.append(keyed))
    expect(await run(ledger.append(keyed))).toEqual({ entry: first.entry, replayed: true })
    const conflict = Effect.flip(ledger.append({ ...keyed, targetId: "other" }))
    const [error] = await run(database.transaction(Effect.zip(conflict, ledger.append(anEntry({ targetId: "b2" })))))
    expect(error._tag).toBe("IdempotencyConflict")
    expect(await targets()).toEqual(["b1", "b2"])
  })

  it("keeps a key to its organization and scope", async () => {
    const { run, ledger } = await openLedger()
    for (const more of [{}, { organizationId: "other" }, { idempotencyScope: "other" }]) {
      expect(await run(ledger.append(anEntry({ idempotencyKey: "k", ...more })))).toMatchObject({ replayed: false })
    }
  })

  it("writes once when sixteen callers race for a key with two contents", async () => {
    const { run, ledger, targets } = await openLedger()
    const attempt = (n: number) =>
      Effect.match(ledger.append(anEntry({ idempotencyKey: "k", targetId: `b${n % 2}` })), {
        onFailure: (error) => error._tag,
        onSuccess: ({ replayed }) => (replayed ? "replay" : "first")
      })
    const outcomes = await run(Effect.forEach(Array(16).keys(), attempt, { concurrency: "unbounded" }))
    expect(outcomes.sort()).toEqual([...Array(8).fill("IdempotencyConflict"), "first", ...Array(7).fill("replay")])
    expect(await targets()).toHaveLength(1)
  })

  it("amends an entry of the same organization with a new one", async () => {
    const { run, fail, ledger, targets } = await openLedger()
    const { entry } = await run(ledger.append(anEntry()))
    await run(ledger.append(anEntry({ amendsActionId: entry.id.toUpperCase(), targetId: "amendment" })))
    for (const more of [{ amendsActionId: newId() }, { amendsActionId: entry.id, organizationId: "other" }]) {
      expect(await fail(ledger.append(anEntry(more)))).toMatchObject({ _tag: "InvalidInput", field: "amendsActionId" })
    }
    expect(await targets({ amendsActionId: entry.id })).toEqual(["amendment"])
    expect(await targets({ organizationId: "other" })).toEqual([])
    expect(await run(ledger.get(entry.id))).toEqual(entry)
  })

  it("takes the principal from the context, whatever the entry says", async () => {
    const { run, fail, ledger } = await openLedger()
    const { entry } = await run(ledger.appendAs(agent(), anEntry({ organizationId: "other", apiTokenId: "stolen" })))
    expect(entry).toMatchObject({
      principalType: "agent",
      principalId: "a1",
      organizationId: "default",
      apiTokenId: null
    })
    expect(await fail(ledger.appendAs({}, anEntry()))).toMatchObject({ reason: "NoPrincipal" })
  })

  it("enqueues a job if and only if its entry is written", async () => {
    const { run, fail, database } = await openLedger()
    const journal = await run(Journal)
    const commit = (task: string) =>
      journal.commit({
        entries: [draft({ ...anEntry(), reportedAt: null, stream: "test/1", streamVersion: 1 })],
        writes: [enqueue({ task, ids: {} })]
      })
    await fail(database.transaction(Effect.zip(commit("undone"), Effect.fail("no"))))
    await run(commit("kept"))
    expect(await fail(commit("late"))).toMatchObject({ _tag: "VersionConflict" })
    expect(await run(database.query("select task_identifier as task from countersign_jobs.jobs"))).toEqual([
      { task: "kept" }
    ])
  })

  it("cannot be undone, even by a superuser's statement in replica mode", async () => {
    const { run, fail, ledger, database, targets } = await openLedger()
    await run(ledger.append(anEntry()))
    for (const role of ["origin", "replica"]) {
      for (const change of ["update % set summary = ''", "delete from %", "truncate %"]) {
        const text = `set local session_replication_role = ${role}; ${change.replace("%", "countersign.entries")}`
        expect((await fail(database.transaction(database.query(text)))).message).toContain("append-only")
      }
    }
    expect(await targets()).toEqual(["b1"])
  })
})

describe("appendMany", () => {
  it("keeps the order, and replays within and across calls", async () => {
    const { run, ledger, targets } = await openLedger()
    const keyed = (key: string) => anEntry({ idempotencyKey: key, targetId: key })
    await run(ledger.appendMany(["b", "a"].map(keyed)))
    const results = await run(ledger.appendMany(["a", "d", "b", "c", "d"].map(keyed)))
    expect(results.map(({ entry, replayed }) => entry.targetId + (replayed ? "!" : "")).join()).toBe("a!,d,b!,c,d!")
    expect(await targets()).toEqual(["b", "a", "d", "c"])
    expect(await run(ledger.appendMany([]))).toEqual([])
  })

  it.each([2, 1001])("writes nothing when entry %i is refused, and says which", async (index) => {
    const { run, fail, ledger, targets } = await openLedger()
    await run(ledger.append(anEntry({ idempotencyKey: "k", targetId: "first" })))
    const endingIn = (last: Partial<EntryInput>) => ledger.appendMany([...Array(index).fill(anEntry()), anEntry(last)])
    expect(await fail(endingIn({ targetId: "" }))).toMatchObject({ _tag: "InvalidInput", field: "targetId", index })
    expect(await fail(endingIn({ idempotencyKey: "k" }))).toMatchObject({ _tag: "IdempotencyConflict", index })
    expect(await targets()).toEqual(["first"])
  })
})

describeOnServer("a race for a key", () => {
  it.each([
    ["read committed", "commit", "b1", { right: { replayed: true } }],
    ["read committed", "commit", "b2", { left: { _tag: "IdempotencyConflict" } }],
    ["read committed", "rollback", "b2", { right: { replayed: false } }],
    ["repeatable read", "commit", "b1", { left: { _tag: "Unavailable", reason: "Contention" } }],
    ["serializable", "commit", "b1", { left: { _tag: "Unavailable", reason: "Contention" } }]
  ])("leaves the second transaction usable at %s, after the first's %s (%s)", async (level, end, targetId, outcome) => {
    const databaseUrl = await serverDatabase()
    const { run, ledger, targets } = await openLedger({ databaseUrl })
    const [first, second] = [await connectTo(databaseUrl), await connectTo(databaseUrl)]
    await first.query("begin")
    await second.query(`begin isolation level ${level}`)
    await run(ledger.append(anEntry({ idempotencyKey: "k" }), { client: first }))
    const racing = run(Effect.either(ledger.append(anEntry({ idempotencyKey: "k", targetId }), { client: second })))
    await untilWaiting(databaseUrl, "Lock")
    await first.query(end)
    expect(await racing).toMatchObject(outcome)
    await run(ledger.append(anEntry({ targetId: "after" }), { client: second }))
    await second.query("commit")
    expect(await targets()).toEqual([end === "commit" ? "b1" : "b2", "after"])
  })
})
