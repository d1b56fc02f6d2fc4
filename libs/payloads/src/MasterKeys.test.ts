import { rmSync } from "node:fs"
import { join } from "node:path"
import { asService, readStatus, servingLayer } from "@countersign/runtime"
import { Database } from "@countersign/sql"
import { describeOnServer, entries, query, rowsRead, scratchFolder } from "@countersign/testing"
import { Effect, Layer, Logger } from "effect"
import { expect, it } from "vitest"
import { loadKeyring } from "./Keyring.js"
import { readKeyProblem, readNeededKeys, RefusesWrongKey } from "./MasterKeys.js"
import { Payloads } from "./Payloads.js"
import { newKey, officer, world } from "./world.fixture.js"

const inPostgres = () => ({ objects: async () => new Map() })
const idOf = (key: string) => Effect.runSync(loadKeyring(key, undefined)).currentId as string

/** What a process says as it starts, and what `status` says in it. A server's refusal is its `refused`. */
const starting = (database, masterKey: string, isServer = false) => {
  const said: Array<string> = []
  return readStatus(undefined).pipe(
    Effect.provide(servingLayer({ ...database, masterKey })),
    Effect.provideService(RefusesWrongKey, isServer),
    Effect.provide(
      Logger.replace(
        Logger.defaultLogger,
        Logger.make(({ message }) => said.push(String(message)))
      )
    ),
    Effect.match({
      onSuccess: ({ masterKeyProblem }) => ({ said, status: masterKeyProblem }),
      onFailure: ({ message }) => ({ refused: message })
    }),
    Effect.runPromise
  )
}

const quiet = { said: [], status: null }
const naming = (key: string) => expect.stringContaining(`lacks the ledger's master key ${idOf(key)},`)
const warns = (key: string) => ({ said: [naming(key)], status: naming(key) })

describeOnServer("a master key", () => {
  it("that is wrong is named at the start and in status, also after it was written under, and stops a server", async () => {
    const { attach, open, database, masterKey } = await world(inPostgres)
    await attach("1", { contents: 1 })
    const wrong = newKey()
    await (await open({ masterKey: wrong })).attach("2", { contents: 2 })
    await attach("3", { contents: 3 })

    expect(await starting(database, wrong)).toEqual(warns(masterKey))
    expect(await starting(database, wrong, true)).toEqual({ refused: naming(masterKey) })
    expect(await starting(database, masterKey, true)).toEqual(warns(wrong))
    const server = asService("test")(Effect.scoped(Layer.build(servingLayer({ ...database, masterKey: wrong }))))
    expect(await Effect.runPromise(Effect.flip(server))).toMatchObject({ reason: "Key" })
  })

  it("is rotated in silence, but not dropped too early, and a process may have none", async () => {
    const { attach, open, database, masterKey: old } = await world(inPostgres)
    await attach("1", { contents: 1 })
    const next = newKey()
    expect(await starting(database, "", true)).toEqual(warns(old))
    expect(await starting(database, `${old},${next}`, true)).toEqual(quiet)
    const both = await open({ masterKey: `${next},${old}` })
    await both.attach("2", { contents: 2 })
    for (const keys of [`${old},${next}`, `${next},${old}`]) expect(await starting(database, keys, true)).toEqual(quiet)
    expect(await starting(database, next, true)).toEqual({ refused: naming(old) })
    await both.run(both.service.rotateKey(officer))
    expect(await starting(database, next, true)).toEqual(quiet)
  })

  it.each(["keyed", "plain"])("can be given up, with %s fingerprints, and still be found again", async (kind) => {
    const { run, attach, open, database, masterKey: old } = await world(inPostgres)
    const early = await attach("1", { contents: 1 })
    if (kind === "plain") await run(query("delete from countersign.fingerprint_key"))
    const next = newKey()
    expect(await starting(database, next, true)).toEqual({ refused: expect.stringContaining(`--lost ${idOf(old)}`) })

    const operator = await open({ masterKey: next })
    const rotate = (...lost: Array<string>) => operator.service.rotateKey(officer, { lost })
    expect(await operator.fail(rotate())).toMatchObject({ reason: "Key" })
    for (const id of [idOf(next), "misspelt"]) {
      expect(await operator.fail(rotate(idOf(old), id))).toMatchObject({ field: "lost" })
    }
    expect(await run(entries({ actionName: "countersign.master_key.lost" }))).toEqual([])
    for (const each of [rotate(idOf(old)), rotate(idOf(old)), rotate()]) {
      expect(await operator.run(each)).toMatchObject({ rewrapped: 0, remaining: 0 })
    }
    expect(await run(entries({ actionName: "countersign.master_key.lost" }))).toMatchObject([{ targetId: idOf(old) }])
    expect(await starting(database, next, true)).toEqual(quiet)

    const found = await open({ masterKey: `${next},${old}` })
    expect(await found.run(found.service.rotateKey(officer))).toMatchObject({ rewrapped: 1 })
    expect(await operator.read(early)).toBe(1)
  })

  it("of the embedded database is missed when its file is deleted", async () => {
    const { run } = await world(inPostgres)
    const folder = scratchFolder()
    const file = join(folder, "master.key")
    const load = loadKeyring(undefined, folder)
    await run(query("update countersign.fingerprint_key set master_key_id = $1", [(await run(load)).currentId]))
    const problem = Effect.flatMap(Effect.all([Database, load]), (both) => readKeyProblem(...both))
    expect(await run(problem)).toBeUndefined()
    rmSync(file)
    expect(await run(problem)).toMatchObject({ isWrong: true, message: expect.stringContaining(`restore ${file}`) })
  })

  it("is checked by reading a few rows, however many payloads there are", async () => {
    const { run } = await world(inPostgres)
    await run(
      query(`insert into countersign.payloads (id, organization_id, subjects, master_key_id, data_key)
        select gen_random_uuid(), 'o', '{}', (array['a', 'b', null])[n % 3 + 1], '' from generate_series(1, 6000) as n`)
    )
    await run(query("analyze countersign.payloads"))
    const { value, rows } = await run(rowsRead("payloads", Effect.flatMap(Database, readNeededKeys)))
    expect(value.map(({ id }) => id).sort()).toEqual(["a", "b", (await run(Payloads)).keyring.currentId].sort())
    expect(rows).toBeLessThan(20)
  })
})
