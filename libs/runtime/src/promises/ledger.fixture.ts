import { testDatabase } from "@countersign/testing"
import { onTestFinished } from "vitest"
import { type CountersignOptions, type Ledger, openLedger } from "../promises.js"

export const entry = (targetId = "t1") =>
  ({ actionName: "thing.do", principalType: "user", principalId: "u1", targetType: "thing", targetId }) as const

/** A ledger that is open until the test ends. */
export const opened = async (options: CountersignOptions = {}): Promise<Ledger> => {
  const ledger = await openLedger({ ...(options.databaseUrl ? {} : (await testDatabase()).options), ...options })
  onTestFinished(ledger.close)
  return ledger
}

export const recorded = async (ledger: Ledger): Promise<Array<string>> =>
  (await ledger.list({ actionName: "thing.do", order: "asc", limit: 200 })).data.map(({ targetId }) => targetId)
