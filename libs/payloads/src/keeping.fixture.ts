import { ApprovalService } from "@countersign/approvals"
import { agent, approve, entries, hold, query, refundTool, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { hydrate, purge } from "./Transfers.js"
import { newKey, note, officer, payloadId, type Store, world } from "./world.fixture.js"

const rows = query("select contents is not null as here, object from countersign.payloads order by created_at")

export const keeping = (store: Store) => {
  it("stages contents with their entry, moves them, and gives them back only as they were", async () => {
    const { run, fail, ledger, attach, read, work, inBucket, objects, expectObjects, expectNoDrift } =
      await world(store)
    const contents = { text: "Plain words, and a NUL \0" }
    const first = await attach("1", { contents, subjects: ["family:7"], schemaTag: "note@2" })
    const second = await attach("1", { contents })
    expect(first.payloads).toMatchObject([
      { payloadKind: "note", schemaTag: "note@2", retentionPolicy: "default", subjects: ["person:1", "family:7"] }
    ])
    expect(first.payloads[0].hash).not.toBe(second.payloads[0].hash)
    expect(await read(first)).toEqual(contents)

    const undone = Effect.zipRight(
      ledger.append(note("1"), { attachments: [{ payloadKind: "n", contents }] }),
      Effect.fail(0)
    )
    await fail(Effect.flatMap(SqlClient, (sql) => sql.withTransaction(undone)))
    await work()
    expect(await run(rows)).toMatchObject([{ here: !inBucket }, { here: !inBucket }])
    await expectObjects(2)
    expect([...(await objects()).values()].join()).not.toContain("Plain words")
    expect(await read(first)).toEqual(contents)

    // The same words under a good key, but another payload's.
    const swap = `update countersign.payloads set (data_key, contents, object) =
      (select data_key, contents, object from countersign.payloads where id = $1) where id = $2`
    await run(query(swap, [payloadId(second), payloadId(first)]))
    expect(await read(first)).toBe("altered")
    await expectNoDrift()
  })

  it("replays an entry with the same attachments, and refuses other or bad ones", async () => {
    const { run, fail, ledger, work, expectObjects } = await world(store)
    const append = (...attachments) => ledger.append({ ...note("1"), idempotencyKey: "k" }, { attachments })
    const attachment = { payloadKind: "note", contents: { a: 1, b: 2 } }
    const { entry } = await run(append(attachment))
    const same = { ...attachment, contents: { b: 2, a: 1 }, schemaTag: undefined }
    expect(await run(append(same))).toEqual({ entry, replayed: true })
    for (const other of [[{ ...attachment, contents: 3 }], [attachment, attachment], []]) {
      expect(await fail(append(...other))).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
    }
    const source = { hydrator: "h", key: "k" }
    for (const bad of [{ contents: undefined }, { source }, { contents: new Date() }, { subjects: ["ada"] }]) {
      expect(await fail(append({ ...attachment, ...bad }))).toMatchObject({ code: "INVALID_INPUT" })
    }
    expect(await fail(append(...Array(9).fill(attachment)))).toMatchObject({ code: "INVALID_INPUT" })
    // Erasure could not keep that promise for a store of the recorder's own.
    const outside = { payloadKind: "note", storageRef: "s3://elsewhere", subjects: ["person:1"] }
    expect(await fail(ledger.append({ ...note("1"), payloads: [outside] }))).toMatchObject({ code: "INVALID_INPUT" })
    await work()
    expect(await run(rows)).toHaveLength(1)
    await expectObjects(1)
  })

  it("hydrates once, however often and in whatever order the jobs run", async () => {
    let version = 0
    const hydrators = {
      crm: async (key, { organizationId }) => ({ key, organizationId, version: ++version }),
      effect: () => Effect.succeed("by effect"),
      broken: () =>
        Promise.reject(
          Object.assign(new TypeError("Ada's diagnosis", { cause: { code: "ECONNRESET", status: 502 } }), {
            code: "diagnosis"
          })
        )
    }
    const { run, fail, attach, read, work, worker, move, steps, expectObjects, expectNoDrift } = await world(store, {
      hydrators
    })
    const entry = await attach("1", { source: { hydrator: "crm", key: "c1" } })
    const other = await attach("1", { source: { hydrator: "effect", key: "c1" } })
    const id = payloadId(entry)
    await run(Effect.all([purge(id), move(id)]))
    expect(await read(entry)).toBe("pending")

    const jobs = [hydrate(id, hydrators), hydrate(id, hydrators), move(id), purge(id), move(id)]
    await run(Effect.all(jobs, { concurrency: "unbounded" }))
    const kept = await read(entry)
    expect(kept).toMatchObject({ key: "c1", organizationId: "default" })
    await run(Effect.all([move(id), move(id)], { concurrency: "unbounded" }))
    await work()
    await run(Effect.all(jobs))
    expect([await read(entry), await read(other), await steps(entry)]).toEqual([kept, "by effect", ["Hydrated"]])
    await expectObjects(2)

    const broken = await attach("1", { source: { hydrator: "broken", key: "c1" } })
    await attach("1", { source: { hydrator: "constructor", key: "c1" } })
    const { message } = await fail(worker.runOnce)
    expect(message).toContain("Hydrator broken failed with TypeError (ECONNRESET, status 502).")
    expect(message).toContain("Hydrator constructor is not in this worker's configuration")
    expect(message + JSON.stringify(await run(query("select * from countersign_jobs.jobs")))).not.toContain("diagnosis")
    expect(await read(broken)).toBe("pending")
    await expectNoDrift()
  })

  it("discloses contents only with the scope and a reason, or to an eligible approver, and on the record", async () => {
    const tools = [refundTool({ approval: "required", policy: { approvers: ["noor", "wei"] } })]
    const { run, fail, service, attach, work } = await world(store, { tools })
    const { id: entryId } = await attach("1", { contents: "private" })
    const approvalId = await run(hold(agent(), "refund", { invoice: "i1", amount: 5 }))
    await work()
    const review = (context) => Effect.flatMap(ApprovalService, (each) => each.review(context, { approvalId }))
    const reads = () => run(entries({ actionName: "countersign.payload.read" }))
    const request = { entryId, reasonCode: "audit" }

    expect(await fail(service.read(user(), request))).toMatchObject({ reason: "MissingScope" })
    expect(await fail(service.read(officer, { entryId }))).toMatchObject({ field: "reasonCode" })
    expect(await fail(service.read({ ...officer, organizationId: "acme" }, request))).toMatchObject({
      code: "NOT_FOUND"
    })
    expect(await fail(service.read(officer, { ...request, payloadKind: "x" }))).toMatchObject({ code: "NOT_FOUND" })
    expect(await fail(review(user()))).toMatchObject({ reason: "NotEligible" })
    expect(await fail(review(agent()))).toMatchObject({ reason: "OwnRequest" })
    expect(await reads()).toEqual([])

    expect(await run(service.read(officer, request))).toMatchObject([{ contents: "private" }])
    expect((await run(review(user("noor")))).command.contents).toEqual({ invoice: "i1", amount: 5 })
    await run(approve(approvalId, user("noor")))
    expect(await fail(review(user("wei")))).toMatchObject({ reason: "MissingScope" })
    await run(review(officer))
    const detail = (reasonCode, decisionPolicy) => ({
      actionKind: "read",
      sensitiveReadDetail: { reasonCode, decisionPolicy }
    })
    expect(await reads()).toMatchObject([
      { ...detail("audit", "action-ledger:payloads"), principalId: "officer", causationActionId: entryId },
      { ...detail("approval_review", "eligible_approver"), principalId: "noor", approvalId },
      detail("approval_review", "action-ledger:payloads")
    ])

    await run(query("alter table countersign.entries add check (action_kind <> 'read') not valid"))
    expect(await fail(service.read(officer, request))).toMatchObject({ code: "UNAVAILABLE" })
  })

  it("rotates the master key, and says which key a process lacks", async () => {
    const { attach, work, open, masterKey } = await world(store)
    const entry = await attach("1", { contents: "kept" })
    const doomed = await attach("2", { contents: "doomed" })
    await work()
    const next = newKey()
    const [onlyNew, both] = [await open({ masterKey: next }), await open({ masterKey: `${next},${masterKey}` })]
    const lacking = { reason: "Key", message: expect.stringContaining("COUNTERSIGN_MASTER_KEY") }
    expect(await onlyNew.fail(onlyNew.reading(entry))).toMatchObject(lacking)
    expect(await onlyNew.fail(onlyNew.service.rotateKey(officer))).toMatchObject(lacking)
    expect(await onlyNew.erase("2")).toMatchObject({ erased: 1, complete: true })

    expect(await both.run(both.service.rotateKey(officer))).toMatchObject({ rewrapped: 1, remaining: 0 })
    expect(await both.run(both.service.rotateKey(officer))).toMatchObject({ rewrapped: 0, remaining: 0 })
    expect([await onlyNew.read(entry), await onlyNew.read(doomed)]).toEqual(["kept", "erased"])
    expect(await both.run(entries({ actionName: "countersign.master_key.rotated" }))).toHaveLength(2)
    await expect(open({ masterKey: "hunter2" })).rejects.toThrow("must be 32 random bytes")
  })
}
