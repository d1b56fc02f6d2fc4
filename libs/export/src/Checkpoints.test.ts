import { LedgerStore } from "@countersign/ledger"
import type { Entry } from "@countersign/model"
import { anEntry, start } from "@countersign/testing"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { Checkpoints, type ConsumeOptions } from "./Checkpoints.js"

const targetsOf = (entries: ReadonlyArray<Entry>) => entries.map(({ targetId }) => targetId)

const open = async () => {
  const { run, fail } = await start()
  const [ledger, checkpoints] = await run(Effect.all([LedgerStore, Checkpoints]))
  const append = async (targetId: string) => (await run(ledger.append(anEntry({ targetId })))).entry
  const drain = async (options: ConsumeOptions) => {
    const seen: Array<Entry> = []
    await run(checkpoints.consume(options, (entries) => Effect.sync(() => void seen.push(...entries))))
    return targetsOf(seen)
  }
  return { run, fail, checkpoints, append, drain }
}

describe("checkpoints", () => {
  it("are independent of each other", async () => {
    const { run, checkpoints, append, drain } = await open()
    await append("1")
    expect(await drain({ name: "a" })).toEqual(["1"])
    const { id: entryId, occurredAt } = await append("2")
    expect(await drain({ name: "b" })).toEqual(["1", "2"])
    expect(await drain({ name: "a" })).toEqual(["2"])
    expect(await drain({ name: "a" })).toEqual([])
    expect(await run(checkpoints.list())).toMatchObject(["a", "b"].map((name) => ({ name, entryId, occurredAt })))
  })

  it("stay put when a delivery fails", async () => {
    const { fail, checkpoints, append, drain } = await open()
    for (const target of ["new checkpoint", "existing checkpoint"]) {
      await append(target)
      expect(await fail(checkpoints.consume({ name: "a" }, () => Effect.fail("down")))).toBe("down")
      expect(await drain({ name: "a" })).toEqual([target])
    }
  })

  it("are never moved back by a reader that another has overtaken", async () => {
    const { fail, checkpoints, append, drain } = await open()
    for (const target of ["new checkpoint", "existing checkpoint"]) {
      await append(target)
      const overtake = Effect.promise(() => append("further").then(() => drain({ name: "a" })))
      expect(await fail(checkpoints.consume({ name: "a" }, () => overtake))).toMatchObject({ reason: "Contention" })
      expect(await drain({ name: "a" })).toEqual([])
    }
  })

  it("resume only under their own filter, however it is spelt", async () => {
    const { fail, checkpoints, append, drain } = await open()
    await append("1")
    await append("2")
    expect(await drain({ name: "a", filter: { targetId: "2", from: new Date(0) } })).toEqual(["2"])
    expect(await drain({ name: "a", filter: { from: "1970-01-01T00:00Z", status: null, targetId: "2" } })).toEqual([])
    for (const filter of [undefined, { targetId: "1" }]) {
      expect(await fail(checkpoints.consume({ name: "a", filter }, () => Effect.void))).toMatchObject({
        field: "filter"
      })
    }
  })
})
