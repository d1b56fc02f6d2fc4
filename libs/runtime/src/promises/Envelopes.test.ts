import { agent, testDatabase, user } from "@countersign/testing"
import { openLedger } from "countersign/promises"
import { expect, it, onTestFinished } from "vitest"

it("lets a coordinator and a worker that share only the database talk", async () => {
  const { options } = await testDatabase()
  const [coordinator, worker] = [await openLedger(options), await openLedger(options)]
  onTestFinished(() => worker.close().then(coordinator.close))
  const key = { workerSession: "w1", task: "t1" }
  const session = await worker.envelopes.openSession(agent(), { ...key, secrets: "s", leaseGeneration: 1 })
  const issuer = await coordinator.envelopes.issuer(user(), { secret: "s", role: "coordinator", session: "desk" })
  await issuer.issue({ targetWorkerSession: "w1", targetTask: "t1", leaseGeneration: 2, body: "Pause." })

  const [{ wire }] = await worker.envelopes.fetch(key)
  expect(await session.receiveJson(wire)).toMatchObject({ status: "blocked" })
  expect((await coordinator.envelopes.sessions({ state: "blocked" })).data).toMatchObject([key])
  await expect(coordinator.envelopes.rebind(user(), key, 1)).rejects.toHaveProperty("reason", "StaleGeneration")
  await coordinator.envelopes.rebind(user(), key, 2)
  expect(await session.receiveJson(wire)).toMatchObject({ status: "applied", body: "Pause." })
  expect(await session.currentScope()).toMatchObject({ note: "Pause." })
})
