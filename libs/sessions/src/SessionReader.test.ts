import { serialize } from "@countersign/envelope"
import { describeOnServer, rowsRead } from "@countersign/testing"
import { expect, it } from "vitest"
import { key, opened, operator } from "./sessions.fixture.js"

const session = async () => {
  const { run, ledger, issue } = await opened()
  const { receiveJson } = await run(ledger.openSession(operator, { ...key, leaseGeneration: 7, secrets: "s" }))
  const apply = async (envelope) => expect((await run(receiveJson(serialize(envelope)))).status).toBe("applied")
  return { run, ledger, issue, apply }
}

it("fetches all that is above the session's sequence, wherever it lies among explicit ones", async () => {
  const { run, ledger, issue, apply } = await session()
  const sequences = [2, 1, 5, 3, 9, 4, 12, 6, 7, 13, 8]
  const issued = []
  for (const sequence of sequences) issued.push(await issue({ sequence, body: "b" }))
  for (let last = 0; last <= 13; last++) {
    if (sequences.includes(last)) await apply(issued[sequences.indexOf(last)])
    else if (last > 0) continue
    const positions = (await run(ledger.fetch(key))).map(({ position }) => position)
    expect(positions).toEqual(sequences.flatMap((sequence, at) => (sequence > last ? [at + 1] : [])))
  }
})

describeOnServer("a fetch", () => {
  it("reads no more in a long session than in a short one, and little for a page of a backlog", async () => {
    const { run, ledger, issue, apply } = await session()
    const read = async () => {
      const { value, rows } = await run(rowsRead("entries", ledger.fetch(key)))
      return { found: value.length, rows }
    }
    const after = async (count: number) => {
      let last
      for (let n = 0; n < count; n++) last = await issue({ body: "b" })
      const backlog = await read()
      await apply(last)
      const none = await read()
      const next = await issue({ body: "b" })
      const one = await read()
      await apply(next)
      return { backlog, none, one }
    }
    const [short, long] = [await after(10), await after(150)]
    expect([long.none.found, long.one.found, long.backlog.found]).toEqual([0, 1, 16])
    expect([long.none, long.one]).toEqual([short.none, short.one])
    expect(long.none.rows).toBeGreaterThan(0)
    expect(long.backlog.rows).toBeLessThan(50)
  })
})
