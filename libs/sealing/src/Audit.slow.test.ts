import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { generateKey } from "@countersign/proof"
import { describeOnServer, findPostgres, serverDatabase } from "@countersign/testing"
import { describe, expect, it } from "vitest"
import { key, keys, openLog } from "./log.fixture.js"
import { seal } from "./Sealer.js"

const sealed = async (count = 300) => {
  const log = await openLog()
  const checkpoint = await log.grow(count)
  return { ...log, checkpoint, entries: await log.all() }
}

const named = ({ findings }) => findings.flatMap(({ problem, entryId }) => (entryId ? [[problem, entryId]] : []))
const said = ({ findings }) => findings.map(({ message }) => message).join("\n")
const edit = (id: string, change = "principal_id = 'another'") =>
  `update countersign.entries set ${change} where id = '${id}'`

const forgedId = "00000000-0000-7000-8000-000000000001"
const forge = (time: string) =>
  `insert into countersign.entries (id, occurred_at, action_name, principal_type, principal_id, target_type, target_id)
   values ('${forgedId}', '${time}', 'forged', 'user', 'u1', 'booking', 'b1')`

describe("an honest log", () => {
  it("verifies at each size around a tile's edge, against every earlier checkpoint", async () => {
    const { grow, verify, append } = await openLog()
    const kept = []
    for (const count of [0, 1, 126, 1, 1, 127, 300]) kept.push(await grow(count))
    await append(3)
    for (const checkpoint of kept) {
      expect(await verify({ keys, checkpoint })).toMatchObject({ ok: true, sealed: 556, unsealed: 3, findings: [] })
    }
  })

  it("verifies across many reads, reports progress, and takes under 100 bytes an entry", async () => {
    const { verify, query, tamper, entries } = await sealed(12_000)
    let checked = 0
    expect(await verify({ keys, onProgress: (more) => (checked += more) })).toMatchObject({ ok: true, sealed: 12_000 })
    expect(checked).toBe(12_000)
    const [{ bytes }] = await query("select pg_total_relation_size('countersign.log_tiles')::integer as bytes")
    expect(bytes / 12_000).toBeLessThan(100)

    const removed = [2047, 2048, 11_999].map((at) => entries[at].id)
    await tamper(`delete from countersign.entries where id = any('{${removed}}')`)
    expect(named(await verify())).toEqual(removed.map((id) => ["removed", id]))
  })

  it("is sealed once by workers that race", async () => {
    const { run, append, verify } = await openLog()
    await append(2500)
    await Promise.all([run(seal), run(seal), run(seal)])
    await run(seal)
    expect(await verify()).toMatchObject({ ok: true, sealed: 2500 })
  })

  it("verifies through a rotation of the key", async () => {
    const { grow, verify, worker, checkpoint } = await sealed(5)
    const next = generateKey("second")
    await grow(5, worker(`${key.signingKey},${next.signingKey}`))
    for (const keys of [key.publicKey, next.publicKey]) expect((await verify({ keys })).ok).toBe(true)
    await grow(5, worker(next.signingKey))
    expect((await verify({ keys: [keys, next.publicKey], checkpoint })).ok).toBe(true)
    expect(await verify({ keys, checkpoint })).toMatchObject({ ok: true, checkpoint: { signedBy: [] } })
  })
})

describeOnServer("a dump", () => {
  it("verifies when restored in another time zone, and goes on growing", async () => {
    const { database, checkpoint, query, grow } = await sealed()
    await query(`insert into countersign.entries
      (id, occurred_at, action_name, principal_type, principal_id, target_type, target_id, event)
      values (gen_random_uuid(), now(), 'raw', 'user', 'é😀', 't', '1', '{"n": 1.50, "big": 1e30}')`)
    const latest = await grow(0)
    const databaseUrl = await serverDatabase({ migrated: false })
    const input = execFileSync(join(findPostgres(), "pg_dump"), [database.databaseUrl])
    execFileSync(join(findPostgres(), "psql"), ["-q", "-v", "ON_ERROR_STOP=1", databaseUrl], { input })

    const restored = await openLog({ databaseUrl: `${databaseUrl}?options=-c%20TimeZone%3DAsia/Kathmandu` })
    await restored.grow(200)
    for (const each of [checkpoint, latest]) {
      expect(await restored.verify({ keys, checkpoint: each })).toMatchObject({ ok: true, sealed: 501 })
    }
  })
})

describe("the owner, with triggers off, is caught", () => {
  it.each([
    "principal_id = 'another'",
    "summary = ''",
    "status = 'failed'",
    "organization_id = 'acme'",
    `event = '{"n": 1e999}'`,
    "occurred_at = occurred_at - interval '1 day'",
    "occurred_at = occurred_at + interval '1 microsecond' * 30"
  ])("setting %s", async (change) => {
    const { tamper, verify, entries } = await sealed()
    await tamper(edit(entries[140].id, change))
    const found = await verify()
    expect(found).toMatchObject({ ok: false, differences: 1 })
    expect(named(found)).toEqual([["changed", entries[140].id]])
  })

  it.each([0, 127, 299])("deleting row %i", async (at) => {
    const { tamper, verify, entries } = await sealed()
    await tamper(`delete from countersign.entries where id = '${entries[at].id}'`)
    expect(named(await verify())).toEqual([["removed", entries[at].id]])
  })

  it.each(["among the rest", "2001-01-01", "0005-01-01 BC", "-infinity"])("inserting a row dated %s", async (time) => {
    const { tamper, verify, entries } = await sealed()
    await tamper(forge(time === "among the rest" ? entries[200].occurredAt : time))
    expect(named(await verify())).toEqual([["inserted", forgedId]])
  })

  it("changing every row, of which the first 20 are named", async () => {
    const { tamper, verify, entries } = await sealed()
    await tamper("update countersign.entries set action_version = 'v2'")
    const found = await verify()
    expect(found.differences).toBe(300)
    expect(named(found)).toEqual(entries.slice(0, 20).map(({ id }) => ["changed", id]))
  })

  it("cutting off the end, and putting back the checkpoint that was signed for that size", async () => {
    const { rewrite, tamper, grow, verify, checkpoint: early, entries } = await sealed(200)
    const checkpoint = await grow(100)
    await rewrite(`delete from countersign.entries where occurred_at > '${entries[199].occurredAt}'`)
    await tamper(`update countersign.log set checkpoint = '${early}'`)
    expect((await verify({ keys })).ok).toBe(true)
    expect(said(await verify({ keys, checkpoint }))).toBe(
      "The kept checkpoint covers 300 entries, and only 200 are left."
    )
  })

  it("rewriting the rows together with the tree", async () => {
    const { rewrite, grow, worker, verify, checkpoint, entries } = await sealed()
    await rewrite(edit(entries[3].id))
    expect((await verify()).ok).toBe(true)
    expect(said(await verify({ keys }))).toContain("no checkpoint")
    await grow(1, worker(generateKey("first").signingKey))
    expect(said(await verify({ keys }))).toContain("signed by none of the given keys")
    expect(said(await verify({ keys, checkpoint }))).toContain("are not the first 300")
  })

  it.each([
    "delete from countersign.log_tiles where number = 0",
    "delete from countersign.log_tiles",
    "delete from countersign.log_edge",
    "delete from countersign.log",
    "update countersign.log set size = 256",
    "update countersign.log set size = 0",
    "update countersign.log set origin = 'another'",
    "update countersign.log set checkpoint = 'nonsense'",
    "update countersign.log_tiles set nodes = sha256(nodes) where number = 0",
    "update countersign.log_tiles set last_id = gen_random_uuid() where number = 0",
    "update countersign.log_tiles set leaves = overlay(leaves placing '\\x7fffffffffffffff' from 49) where number = 1"
  ])("damaging the tree: %s", async (statement) => {
    const { tamper, verify } = await sealed()
    await tamper(statement)
    expect((await verify()).ok).toBe(false)
  })
})

it("refuses options that would switch a check off", async () => {
  const { fail, proofs } = await openLog()
  expect((await fail(proofs.verify({ key: keys })))._tag).toBe("InvalidInput")
  expect((await fail(proofs.verify({ keys: "" }))).message).toBe("The list of public keys is empty.")
  expect((await fail(proofs.verify({ keys: key.signingKey }))).message).not.toContain(key.signingKey)
})
