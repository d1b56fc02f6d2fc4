import type { IssueOptions } from "@countersign/envelope"
import { agent, start, user } from "@countersign/testing"
import type { CountersignConfig } from "countersign"
import { EnvelopeLedger } from "./index.js"

export const key = { workerSession: "w1", task: "t1" }
export const bound = agent("a1", { envelopeSession: key })
export const operator = user("ops")

/** A session that is open at generation 7, with the secret "s". */
export const opened = async (config: CountersignConfig = {}) => {
  const harness = await start(config)
  const { run } = harness
  const ledger = await run(EnvelopeLedger)
  await run(ledger.openSession(operator, { ...key, leaseGeneration: 7, secrets: "s" }))
  const issue = async (options: Partial<IssueOptions>, secret = "s") => {
    const issuer = await run(ledger.issuer(operator, { secret, role: "coordinator", session: "desk" }))
    return run(issuer.issue({ targetWorkerSession: "w1", targetTask: "t1", leaseGeneration: 7, ...options }))
  }
  return { ...harness, ledger, issue, receive: () => run(ledger.receive(bound, "s")) }
}
