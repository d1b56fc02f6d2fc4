import type { Entry } from "@countersign/model"
import { anEntry, scratchFolder } from "@countersign/testing"
import { expect, it } from "vitest"
import { openLedger } from "./ledger.fixture.js"
import { cursorOf } from "./LedgerStore.js"
import { follow } from "./tail.fixture.js"

it("misses nothing on the embedded engine, whose clock gives ties", async () => {
  const opened = await openLedger({ dataDir: scratchFolder() })
  const { run, ledger, tailed } = opened
  const { seen, until } = follow(opened)
  const all: Array<Entry> = []
  for (let round = 0; round < 20; round++) {
    const after = all.length > 0 ? cursorOf(all.at(-1)!) : undefined
    const appended = await run(ledger.appendMany(Array(10).fill(anEntry({ targetId: `round ${round}` }))))
    all.push(...appended.map(({ entry }) => entry))
    expect(await tailed({ after })).toEqual(all.slice(-10))
  }
  await until("round 19")
  await expect.poll(() => seen).toEqual(all)
})
