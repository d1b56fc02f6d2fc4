import { EnvelopeLedger } from "countersign"
import { serialize } from "countersign/envelope"
import { Effect } from "effect"
import { type Case, expectCount, keepBusy, type Round } from "./Case.js"
import type { Ours } from "./Ours.js"

const secret = "a secret for the benchmark"
const operator = { userId: "operator" }

const keyOf = (task: string) => ({ workerSession: "worker", task })

/** Issues `count` envelopes. The session applies the last, which leaves none waiting. */
const fill = (task: string, count: number) =>
  Effect.gen(function* () {
    const ledger = yield* EnvelopeLedger
    const session = yield* ledger.openSession(operator, { ...keyOf(task), leaseGeneration: 1, secrets: secret })
    const issuer = yield* ledger.issuer(operator, { secret, role: "coordinator", session: "desk" })
    const issue = issuer.issue({ targetWorkerSession: "worker", targetTask: task, leaseGeneration: 1, body: "Go on." })
    const last = yield* Effect.repeatN(issue, Math.max(count - 1, 0))
    yield* session.receiveJson(serialize(last))
  })

/** `envelopes.fetch` with nothing waiting, in a session of `count` envelopes. The baseline's has ten. */
export const fetchCases = (ours: Ours, seconds: number, count: number): ReadonlyArray<Case> => {
  const round =
    (task: string): Round =>
    async () => {
      const fetch = (await ours.run(EnvelopeLedger)).fetch(keyOf(task))
      return keepBusy(1, seconds, async () => expectCount("waiting envelopes", (await ours.run(fetch)).length, 0))
    }
  const prepare = () => ours.run(Effect.all([fill("long", Math.round(count)), fill("short", 10)]))
  return [{ name: "envelope-fetch", callers: 1, settles: true, prepare, ours: round("long"), baseline: round("short") }]
}
