import { serverDatabase, sqlOn, testBucket, throughPgBouncer } from "@countersign/testing"
import { SqlClient } from "@effect/sql"
import { Effect } from "effect"
import { expect, it, vi } from "vitest"
import { collector, hostile, open, patiently, targetsOf } from "./export.fixture.js"
import { transactionalSink } from "./sinks/Function.js"
import { s3Sink } from "./sinks/S3.js"

it("replaces the object of a batch whose checkpoint was lost", async () => {
  const { options, objects } = testBucket()
  const { sql, append, once } = await open()
  const entries = [...(await append(hostile))]
  await once(s3Sink(options))
  await sql("delete from countersign.checkpoints")
  for (const target of ["2", "3"]) {
    entries.push(...(await append(target)))
    await once(s3Sink(options))
  }
  const found = await objects()
  const lines = [...found.keys()].sort().flatMap((key) => String(found.get(key)).trimEnd().split("\n"))
  expect([found.size, lines.map((line) => JSON.parse(line))]).toEqual([2, entries])
})

it("gives an exporter to one worker at a time through a transaction pooler", async () => {
  const databaseUrl = await throughPgBouncer(await serverDatabase())
  const [one, two] = [await open({ databaseUrl }), await open({ databaseUrl })]
  const [first, second] = [collector(), collector()]
  const stop = await one.supervise(first.sink)
  await vi.waitFor(async () => expect(await one.status()).toMatchObject({ state: "running" }), patiently)
  await two.supervise(second.sink)
  const early = await one.append(...Array.from({ length: 2500 }, (_, at) => String(at)))
  await vi.waitFor(async () => expect(await one.status()).toMatchObject({ behind: 0 }), patiently)
  await stop()
  await one.append("late")
  await vi.waitUntil(() => second.seen.length > 0, patiently)
  expect([first.seen, second.seen]).toEqual([targetsOf(early), ["late"]])
})

it("commits a batch that outlasts a renewal of its lease, where the default level is serializable", async () => {
  const url = await serverDatabase()
  const { append, once } = await open({
    databaseUrl: `${url}?options=-c%20default_transaction_isolation%3Dserializable`
  })
  const leaseEnd = async () => (await sqlOn(url, "select lease_until::text from countersign.exporters"))[0]?.lease_until
  const renewal = async () => {
    const first = await leaseEnd()
    await vi.waitUntil(async () => (await leaseEnd()) !== first, { ...patiently, interval: 200 })
  }
  const sink = transactionalSink({
    write: () => Effect.flatMap(SqlClient.SqlClient, (sql) => Effect.zipRight(sql`select`, Effect.promise(renewal))),
    clear: () => Effect.void
  })
  await append("slow")
  expect(await once(sink)).toBe(1)
})
