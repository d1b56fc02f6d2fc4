import type { Finding } from "@countersign/rules"
import { BigDecimal, FastCheck } from "effect"
import { expect, it } from "vitest"
import { makeWindows } from "./Windows.js"

const withinMillis = 20
const finding = (per: string, amount = 0): Finding => ({
  rule: {
    name: "r",
    actions: ["*"],
    then: "hold",
    observe: false,
    limit: { withinMillis, max: 1, perIsContents: false }
  },
  applies: true,
  use: { per, amount }
})

it("always has the sum of the uses in the window that were not given back", () => {
  const step = FastCheck.record({
    wait: FastCheck.nat(12),
    per: FastCheck.constantFrom("a", "b"),
    tenths: FastCheck.nat(30),
    undo: FastCheck.nat(60),
    sweep: FastCheck.boolean()
  })
  const exact = FastCheck.property(FastCheck.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const windows = makeWindows()
    const uses: Array<{ at: number; per: string; tenths: number; giveBack: () => void }> = []
    let now = 0
    for (const { wait, per, tenths, undo, sweep } of steps) {
      now += wait
      if (sweep) windows.sweep(now)
      uses.push({ at: now, per, tenths, giveBack: windows.spend(finding(per, tenths / 10), now) })
      if (uses[undo]) Object.assign(uses[undo], { tenths: 0 }).giveBack()
      const sum = uses.reduce((all, use) => all + (use.per === per && now - use.at < withinMillis ? use.tenths : 0), 0)
      expect(BigDecimal.unsafeToNumber(windows.used(finding(per), now))).toBe(sum / 10)
    }
  })
  FastCheck.assert(exact)
})
