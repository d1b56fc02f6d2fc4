// A claim and its report over loopback, beside the same call through the gate in this process.
import type { Client } from "countersign/client"
import { type Case, keepBusy } from "./Case.js"
import { countedCalls } from "./CountedCalls.js"
import type { Ours } from "./Ours.js"
import { onDemand, organizationId, type Served } from "./Served.js"

const bareServer = onDemand(
  [
    "--eval",
    `require("node:http")
      .createServer((request, response) => request.resume().on("end", () => response.end("{}")))
      .listen(process.argv[1], "127.0.0.1")`
  ],
  {}
)

const post = async (body: object): Promise<unknown> =>
  (await fetch((await bareServer()).url, { method: "POST", body: JSON.stringify(body) })).json()

const twoRoundTrips = async (): Promise<unknown> => {
  await post({ action: "gate", input: { id: crypto.randomUUID() } })
  return post({ outcome: "succeeded", value: { done: true } })
}

/** Claims the action `gate` and reports its success. */
export const remoteGate = ({ agent }: Served): ((id: string) => Promise<unknown>) => {
  let caller: Promise<Readonly<{ client: Client }>> | undefined
  return async (id) => (await (caller ??= agent())).client.run("gate", { id }, () => ({ done: true }), { key: id })
}

/** `inProcess` has the server's rule for the action. */
export const remoteCases = (served: Served, inProcess: Ours, seconds: number): ReadonlyArray<Case> => {
  const gate = remoteGate(served)
  return [1, 16].map((callers) => ({
    name: "remote",
    callers,
    settles: true,
    prepare: () => Promise.all([gate(crypto.randomUUID()), bareServer()]),
    ours: () => countedCalls(served.ledger, callers, seconds, gate),
    baseline: () => countedCalls(inProcess, callers, seconds, (id) => inProcess.writes.gate(organizationId, id)),
    floor: () => keepBusy(callers, seconds, twoRoundTrips)
  }))
}
