import { setTimeout as sleep } from "node:timers/promises"
import type { Entry } from "@countersign/model"
import { anEntry, connectTo, describeOnServer, serverDatabase } from "@countersign/testing"
import { Stream } from "effect"
import { expect, it } from "vitest"
import { openLedger } from "./ledger.fixture.js"
import { cursorOf } from "./LedgerStore.js"
import { tail } from "./Tail.js"
import { follow, targetsOf } from "./tail.fixture.js"

it("reads every organization in order across batches, from a cursor, or through a filter", async () => {
  const { run, ledger, tailed } = await openLedger()
  const inputs = Array.from({ length: 1100 }, (_, n) => anEntry({ organizationId: `o${n % 2}` }))
  const entries = (await run(ledger.appendMany(inputs))).map(({ entry }) => entry)
  const ids = (some: ReadonlyArray<Entry>) => some.map(({ id }) => id)
  expect(ids(await tailed())).toEqual(ids(entries))
  expect(ids(await tailed({ after: cursorOf(entries[99]!) }))).toEqual(ids(entries.slice(100)))
  expect(ids(await tailed({ filter: { organizationId: "o1" } }))).toEqual(ids(entries.filter((_, n) => n % 2)))
  expect(await tailed({ after: cursorOf(entries.at(-1)!) })).toEqual([])
})

it("goes on when the clock has been set back behind the floor", async () => {
  const { run, ledger, database, tailed } = await openLedger()
  const { floor } = await run(
    database.one<{ floor: string }>(`select countersign.rfc3339(countersign.from_micros(
      setval('countersign.floor', countersign.to_micros(now() + interval '1 hour')))) as floor`)
  )
  let after: string | undefined
  for (const targetId of ["first", "second"]) {
    const { entry } = await run(ledger.append(anEntry({ targetId })))
    expect(entry.occurredAt > floor).toBe(true)
    expect(await tailed({ after })).toEqual([entry])
    after = cursorOf(entry)
  }
})

describeOnServer("a tail beside open transactions", () => {
  const open = async () => {
    const databaseUrl = await serverDatabase()
    const opened = await openLedger({ databaseUrl })
    const append = (targetId: string, client?: Awaited<ReturnType<typeof connectTo>>) =>
      opened.run(opened.ledger.append(anEntry({ targetId }), { client }))
    const begin = async () => {
      const client = await connectTo(databaseUrl)
      await client.query("begin")
      return client
    }
    return { ...opened, append, begin }
  }

  // The second case takes the mechanism away, to show that the first depends on it.
  it.each([
    ["delivers a late commit, in order", "", ["before"], ["A", "B"]],
    [
      "would lose a late commit without the horizon",
      `create or replace function countersign.horizon(out horizon timestamptz, out present timestamptz)
       language sql as 'select now(), now()'`,
      ["before", "B"],
      []
    ]
  ])("%s", async (_, sabotage, whileOpen, afterCommit) => {
    const { run, database, append, begin, tailed } = await open()
    if (sabotage) await run(database.query(sabotage))
    await append("before")
    const a = await begin()
    await append("A", a)
    await append("B")
    const polled = await tailed()
    expect(targetsOf(polled)).toEqual(whileOpen)
    await a.query("commit")
    expect(targetsOf(await tailed({ after: cursorOf(polled.at(-1)!) }))).toEqual(afterCommit)
  })

  it("is not held by a rolled-back append or an unrelated transaction, and sees that one's later append", async () => {
    const { append, begin, tailed } = await open()
    const [unrelated, undone] = [await begin(), await begin()]
    await unrelated.query("create table unrelated (); savepoint attempt")
    await append("undone in a savepoint", unrelated)
    await unrelated.query("rollback to attempt")
    await append("undone", undone)
    await undone.query("rollback")
    const { entry } = await append("kept")
    expect(await tailed()).toEqual([entry])
    await append("late", unrelated)
    await unrelated.query("commit")
    expect(targetsOf(await tailed({ after: cursorOf(entry) }))).toEqual(["late"])
  })

  it("gets past writers that overlap while stamps are ahead of the clock, and skips none of them", async () => {
    const { run, database, append, begin } = await open()
    await run(database.query("select setval('countersign.floor', countersign.to_micros(now() + interval '1 day'))"))
    const behindHorizon = async () =>
      targetsOf([...(await run(Stream.runCollect(tail(database, { after: undefined, filter: {}, until: "horizon" }))))])
    const [first, second, third] = [await begin(), await begin(), await begin()]
    await append("A", first)
    await append("B")
    expect(await behindHorizon()).toEqual([])
    await append("C", second)
    await append("D")
    expect(await behindHorizon()).toEqual([])
    await first.query("commit")
    expect(await behindHorizon()).toEqual(["A", "B"])
    await append("E", third)
    await second.query("commit")
    expect(await behindHorizon()).toEqual(["A", "B", "C", "D"])
  })

  it("is not held by a writer in another database", async () => {
    const [ours, theirs] = [await open(), await open()]
    await theirs.append("open", await theirs.begin())
    await ours.append("kept")
    expect(targetsOf(await ours.tailed())).toEqual(["kept"])
  })

  it("loses nothing to 8 writers with long, short and rolled-back transactions", async () => {
    const opened = await open()
    const { seen, until } = follow(opened)
    const committed: Array<Entry> = []
    const write = async (writer: number) => {
      const client = await opened.begin()
      for (let turn = writer; turn < writer + 30; turn++) {
        const { entry } = await opened.append(`${writer}/${turn}`, client)
        await sleep(turn % 11 === 0 ? 400 : (turn * 7) % 30)
        await client.query(turn % 5 === 0 ? "rollback; begin" : "commit; begin")
        if (turn % 5 !== 0) committed.push(entry)
      }
    }
    await Promise.all(Array.from({ length: 8 }, (_, writer) => write(writer)))
    expect(seen.length).toBeGreaterThan(0)
    committed.push((await opened.append("last")).entry)
    await until("last")
    const places = (entries: ReadonlyArray<Entry>) => entries.map(({ occurredAt, id }) => `${occurredAt} ${id}`)
    expect(places(seen)).toEqual(places(committed).sort())
  })
})
