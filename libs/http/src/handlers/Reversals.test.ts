import { scopes } from "@countersign/access"
import { expect, it } from "vitest"
import { entry, serve } from "../server.fixture.js"

it("lets a recorder reverse only what it has recorded itself", async () => {
  const { as, staff } = await serve()
  const [agent, maria] = [await as("agent:a", { scopes: [scopes.record, "mail"] }), await staff()]
  const called = (await agent("POST /v1/tools/send/calls", { input: { id: "m1" } })).body.entryId
  const marias = (await maria("POST /v1/entries", entry)).body.entry.id
  const own = (await agent("POST /v1/entries", entry)).body.entry.id
  const reverse = async (caller, id) => (await caller(`POST /v1/entries/${id}/reversal`, { outcome: "full" })).status

  expect([await reverse(agent, called), await reverse(agent, marias)]).toEqual([403, 403])
  expect([await reverse(agent, own), await reverse(maria, called)]).toEqual([201, 201])
})
