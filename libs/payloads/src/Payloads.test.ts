import { Database, parameters } from "@countersign/sql"
import { start } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { Payloads, stage } from "./Payloads.js"

const value = { text: "NUL \0 and a lone \ud800" }
const contents = { organizationId: "o", payloadKind: "error", schemaTag: "t", json: JSON.stringify(value) } as const

it("returns contents only to their organization, and only as they were written", async () => {
  const { run } = await start()
  const [database, payloads] = await run(Effect.all([Database, Payloads]))
  const { reference, write } = stage(contents)
  const { bind, values } = parameters()
  await run(database.query(write(bind, "true"), values))

  expect(await run(payloads.read("o", reference))).toEqual({ _tag: "Found", value })
  expect(await run(payloads.read("other", reference))).toEqual({ _tag: "Missing" })
  expect(await run(payloads.read("o", { ...reference, storageRef: "s3://elsewhere" }))).toEqual({ _tag: "Missing" })
  await run(database.query("update countersign.payloads set contents = '{}'"))
  expect(await run(payloads.read("o", reference))).toEqual({ _tag: "Altered" })
})

it("salts the hash, so that an entry does not confirm a guess at erased contents", () => {
  expect(stage(contents).reference.hash).not.toBe(stage(contents).reference.hash)
})
