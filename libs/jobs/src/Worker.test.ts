import { Database } from "@countersign/sql"
import {
  anEntry,
  connectTo,
  describeOnServer,
  entries,
  query,
  serverDatabase,
  sqlOn,
  start,
  untilWaiting,
  user
} from "@countersign/testing"
import { BackgroundWorker, JobService, LedgerStore } from "countersign"
import { Effect, Fiber } from "effect"
import { expect, it, vi } from "vitest"
import { beat, unlockOverdue, unlockSilent } from "./Heartbeat.js"
import { paceOf } from "./Settings.js"

const runOnce = Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce)
const declare = Effect.flatMap(LedgerStore, (ledger) =>
  ledger.append(anEntry(), { attachments: [{ payloadKind: "note", source: { hydrator: "notes", key: "n1" } }] })
)

it("stops a job that takes too long, lists it once it has no attempts left, and revives it on the record", async () => {
  const signals: Array<AbortSignal> = []
  const notes = (_, { signal }) => (signals.push(signal) === 1 ? new Promise(() => {}) : Promise.resolve("a note"))
  const { run, fail } = await start({ hydrators: { notes }, worker: { jobTimeout: "1 second" } })
  const jobs = await run(JobService)
  const { entry } = await run(declare)
  const failing = async (about = entry.id) => (await run(jobs.list({ status: "failing", about }))).data
  expect(await failing()).toEqual([])
  const { id } = (await run(jobs.list({ status: "waiting" }))).data[0]!
  expect(await fail(jobs.retry(user(), { jobId: id }))).toMatchObject({ _tag: "NotFound" })
  expect(await fail(jobs.retry(user(), { jobId: "1; --" }))).toMatchObject({ _tag: "NotFound" })
  await run(query("update countersign_jobs._private_jobs set attempts = max_attempts - 1"))

  expect((await fail(runOnce)).message).toContain("The job took longer than 1s.")
  expect(signals[0]!.aborted).toBe(true)
  expect((await run(jobs.list())).data).toMatchObject([
    { id, status: "failed", lastError: "The job took longer than 1s.", ids: { payloadId: expect.any(String) } }
  ])

  expect(await run(jobs.retry(user("ops"), { jobId: id, comment: "Fixed." }))).toMatchObject({ status: "waiting" })
  expect([await failing(), await failing("another")]).toMatchObject([[{ id, status: "waiting" }], []])
  await run(runOnce)
  expect(await run(query("select from countersign_jobs.jobs"))).toEqual([])
  expect(await run(entries({ actionName: "countersign.job.retried" }))).toMatchObject([
    { principalId: "ops", targetId: id, summary: "Fixed." }
  ])
})

describeOnServer("a worker", () => {
  it("ends a job although the statement that ends it loses a race, as it can at serializable", async () => {
    const databaseUrl = await serverDatabase()
    const { run } = await start({ hydrators: { notes: async () => "a note" } }, { databaseUrl })
    await sqlOn(
      databaseUrl,
      `create sequence tries;
       create function lose_twice() returns trigger language plpgsql as $$
         begin if nextval('tries') <= 2 then raise serialization_failure; end if; return old; end $$;
       create trigger lose_twice before delete on countersign_jobs._private_jobs for each row execute function lose_twice()`
    )
    await run(declare)
    await run(runOnce)
    expect(await run(query("select from countersign_jobs.jobs"))).toEqual([])
  })

  it("gives back its connections when it is stopped while its queue starts", async () => {
    const databaseUrl = await serverDatabase()
    const { run } = await start({}, { databaseUrl })
    const { pool } = await run(Database)
    const other = await connectTo(databaseUrl)
    await other.query("begin; lock countersign_jobs.migrations")
    const working = await run(Effect.forkDaemon(Effect.flatMap(BackgroundWorker, (worker) => worker.run)))
    await untilWaiting(databaseUrl, "Lock")
    await run(Fiber.interruptFork(working))
    await other.query("commit")
    await run(Fiber.await(working))
    await vi.waitFor(() => expect(pool.totalCount - pool.idleCount).toBe(0), { timeout: 10_000 })
  })
})

describeOnServer("heartbeats", () => {
  it("takes for dead only a pool that was silent for its lease, and only after a lease with no outage", async () => {
    const { run } = await start()
    const pace = paceOf({})
    const pass = (seconds: number) =>
      run(
        query(
          `with jobs as (update countersign_jobs._private_jobs set locked_at = locked_at - $1::interval)
           update countersign.workers set seen_at = seen_at - $1::interval, steady_since = steady_since - $1::interval`,
          [`${seconds} seconds`]
        )
      )
    const holders = async () =>
      (await run(query("select locked_by from countersign_jobs.jobs where locked_by > '' order by id"))).map(
        (row) => row.locked_by
      )
    const pools = ["alive", "dead", "never seen", "patient"]
    for (const pool of pools) {
      await run(declare)
      const lock = "update countersign_jobs._private_jobs set locked_by = $1, locked_at = now() where locked_by is null"
      await run(query(lock, [pool]))
    }
    await run(Effect.all([beat("me", pace), beat("alive", pace), beat("dead", pace)]))
    await run(beat("patient", paceOf({ lease: "1 hour" })))

    await pass(60)
    const steady: Array<boolean> = []
    for (let round = 0; round < 4; round++) {
      steady.push(await run(beat("me", pace)))
      await pass(10)
      await run(beat("alive", pace))
    }
    expect(steady).toEqual([false, false, false, true])
    await run(unlockOverdue(pace))
    expect(await holders()).toEqual(pools)
    await run(unlockSilent(pace))
    expect(await holders()).toEqual(["alive", "patient"])

    await pass(60)
    await run(unlockOverdue(pace))
    expect(await holders()).toEqual([])
  })
})
