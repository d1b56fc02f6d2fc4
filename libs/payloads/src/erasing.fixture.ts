import { executeAdmittedCreatedTargetCommand } from "@countersign/commands"
import { agent, call, createRefunds, entries, query, refunded, refundTool } from "@countersign/testing"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { hydrate, purge } from "./Transfers.js"
import { note, officer, payloadId, type Store, world } from "./world.fixture.js"

const contents = { name: "Ada", trips: [{ passport: "P1", to: "Porto" }] }
const withoutPassport = { redacted: { name: "Ada", trips: [{ passport: "[redacted]", to: "Porto" }] } }
const columns = (entry) =>
  query(
    "select data_key as key, coalesce(contents::text, object) as ciphertext from countersign.payloads where id = $1",
    [payloadId(entry)]
  )

export const erasing = (store: Store) => {
  it("removes fields under a new key, then shreds, then tombstones, each once", async () => {
    const { run, attach, read, redact, work, move, steps, expectObjects, expectNoDrift } = await world(store)
    const entry = await attach("1", { contents })
    await work()
    const [before] = await run(columns(entry))
    const fields = { fields: ["passport"] }
    expect([await redact(entry, fields), await redact(entry, fields)]).toEqual([1, 0])
    expect(await read(entry)).toEqual(withoutPassport)
    expect((await run(columns(entry)))[0].key).not.toEqual(before.key)
    await work()
    expect(await read(entry)).toEqual(withoutPassport)
    await expectObjects(1)

    expect([await redact(entry, "shred"), await redact(entry, "shred"), await redact(entry, fields)]).toEqual([1, 0, 0])
    expect(await read(entry)).toBe("erased")
    expect(await run(columns(entry))).toEqual([{ key: null, ciphertext: expect.any(String) }])

    expect([await redact(entry, "tombstone"), await redact(entry, "tombstone")]).toEqual([1, 0])
    const id = payloadId(entry)
    await run(Effect.all([purge(id), move(id), purge(id), hydrate(id, {})], { concurrency: "unbounded" }))
    await work()
    expect(await run(columns(entry))).toEqual([{ key: null, ciphertext: null }])
    expect(await steps(entry)).toEqual(["Redacted", "Shredded", "Tombstoned"])
    await expectObjects(0)
    await expectNoDrift()
  })

  it("applies each retention policy once it runs out, unless a hold stops it", async () => {
    const after = "30 days"
    const retention = {
      short: { after },
      thin: { after, redact: { fields: ["passport"] } },
      long: { after: "90 days" }
    }
    const { run, service, attach, read, work, steps, expectObjects, expectNoDrift } = await world(store, { retention })
    const all = []
    for (const retentionPolicy of ["short", "thin", "long", "unlisted"])
      all.push(await attach("1", { contents, retentionPolicy }))
    const held = await attach("2", { contents, retentionPolicy: "short" })
    const hold = { subject: "person:2", reason: "Case 1" }
    await run(service.hold(officer, hold))
    await work()
    expect(await read(all[0])).toEqual(contents)

    await run(query("update countersign.payloads set created_at = created_at - interval '31 days'"))
    await work()
    expect(await Promise.all([...all, held].map(read))).toEqual([
      "erased",
      withoutPassport,
      contents,
      contents,
      contents
    ])
    await run(service.release(officer, hold))
    await work()
    await work()
    expect([await read(held), await steps(all[0]), await steps(all[1])]).toEqual([
      "erased",
      ["Tombstoned"],
      ["Redacted"]
    ])
    await expectObjects(3)
    await expectNoDrift()
  })

  it("erases a subject in one organization, and reports what a hold keeps", async () => {
    const { run, fail, ledger, service, attach, read, erase, work, expectObjects, expectNoDrift } = await world(store)
    const own = await attach("1", { contents })
    const shared = await attach("2", { contents, subjects: ["person:1"] })
    const attachments = [
      { payloadKind: "a", contents },
      { payloadKind: "b", contents, subjects: ["person:2"] }
    ]
    const { entry: mixed } = await run(ledger.append(note("3"), { attachments }))
    await run(ledger.append({ ...note("1"), organizationId: "acme" }, { attachments: [attachments[0]] }))
    await work()
    const unmoved = await attach("1", { contents })

    const hold = { subject: "person:2", reason: "Case 1" }
    await run(Effect.all([service.hold(officer, hold), service.release(officer, hold)]))
    const placed = await run(service.hold(officer, hold))
    expect(await run(service.hold(officer, { ...hold, reason: "Again" }))).toEqual(placed)
    expect((await run(service.holds())).data).toEqual([placed])
    expect(await fail(service.erase(officer, { subject: "person:2" }))).toMatchObject({ reason: "LegalHold" })
    expect(await fail(service.redact(officer, { entryId: mixed.id, redact: "shred" }))).toMatchObject({
      reason: "LegalHold"
    })
    expect(await read(mixed)).toEqual(contents)

    expect(await erase("1")).toEqual({ subject: "person:1", erased: 2, held: 1, pending: 0, complete: false })
    expect(await Promise.all([own, unmoved, shared].map(read))).toEqual(["erased", "erased", contents])
    await run(service.release(officer, hold))
    expect(await fail(service.release(officer, hold))).toMatchObject({ code: "NOT_FOUND" })
    expect(await erase("1")).toMatchObject({ erased: 1, held: 0, complete: true })
    await work()
    await expectObjects(3)
    expect(
      await run(query("select from countersign.payloads where organization_id = 'acme' and data_key is not null"))
    ).toHaveLength(1)
    const trail = await run(entries({ targetType: "subject", targetId: "person:1" }))
    expect(trail.map(({ actionName }) => actionName.split(".")[2])).toEqual([
      "requested",
      "incomplete",
      "requested",
      "completed"
    ])
    await expectNoDrift()
  })

  it("never lets a late hydration bring back what was erased", async () => {
    const { run, attach, read, erase, work, steps, expectObjects } = await world(store)
    const entry = await attach("1", { source: { hydrator: "slow", key: "k" } })
    const slow = async () => (expect(await erase("1")).toMatchObject({ erased: 1, complete: true }), contents)
    await run(hydrate(payloadId(entry), { slow }))
    // Its own job is later still, and needs no hydrator.
    await work()
    expect([await read(entry), await steps(entry)]).toEqual(["erased", ["Tombstoned"]])
    expect(await run(columns(entry))).toEqual([{ key: null, ciphertext: null }])
    await expectObjects(0)
  })

  it("erases a command with its declared subjects or its created target, and does not run it again", async () => {
    const create = defineTool({
      name: "create",
      description: "",
      input: Schema.Struct({ name: Schema.String, friends: Schema.Array(Schema.String) }),
      action: { name: "person.create", targetType: "person", createdTarget: {}, subjects: { friends: "person" } },
      handler: ({ name }, { admitted }) =>
        executeAdmittedCreatedTargetCommand(
          { admitted },
          { create: () => Effect.succeed({ value: 1, targetId: name.toLowerCase() }), replay: () => Effect.succeed(1) }
        )
    })
    const tools = [refundTool({ subjects: { invoice: "person" } }), create]
    const { run, fail, read, erase, work, expectObjects, expectNoDrift } = await world(store, { tools })
    await run(createRefunds)
    const refund = call(agent(), "refund", { invoice: "1", amount: 5 }, { idempotencyKey: "k" })
    await run(refund)
    const creating = (name, friends) => call(agent(), "create", { name, friends }, { idempotencyKey: name })
    const ada = { id: (await run(creating("Ada", []))).entryId }
    const bo = { id: (await run(creating("Bo", ["8", "9"]))).entryId }
    expect(
      (
        await fail(
          creating(
            "Cy",
            Array.from({ length: 40 }, (_, at) => `p${at}`)
          )
        )
      ).message
    ).toContain("data subjects")
    await work()
    expect(await run(refund)).toMatchObject({ value: { paid: 5 }, replayed: true })

    expect(await erase("1")).toMatchObject({ erased: 2, complete: true })
    expect((await fail(refund)).message).toContain("will not run again, but its result was erased")
    expect(await run(refunded)).toEqual([5])
    expect(await erase("ada")).toMatchObject({ erased: 1, complete: true })
    expect([await read(ada), await read(bo)]).toEqual(["erased", { name: "Bo", friends: ["8", "9"] }])
    await erase("9")
    expect(await read(bo)).toBe("erased")
    await expectObjects(0)
    await expectNoDrift()
  })
}
