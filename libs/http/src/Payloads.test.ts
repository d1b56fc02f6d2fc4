import { scopes } from "@countersign/access"
import { expect, it } from "vitest"
import { entry, serve } from "./server.fixture.js"

it("records attachments, and discloses contents only on the record", async () => {
  const { as, staff } = await serve()
  const maria = await staff()
  const letter = { payloadKind: "letter", subjects: ["person:1"] }
  const record = (attachment) =>
    maria("POST /v1/entries", { ...entry, attachments: [{ ...letter, ...attachment }] }, { "idempotency-key": "k" })
  const { body } = await record({ contents: { text: "Dear Ada" } })
  expect(body.entry.payloads).toMatchObject([{ subjects: ["booking:b1", "person:1"] }])
  expect((await record({ contents: { text: "Dear Ada" } })).body).toEqual({ ...body, replayed: true })
  expect((await record({ contents: "other" })).body.code).toBe("IDEMPOTENCY_CONFLICT")
  for (const bad of [{}, { source: { hydrator: "crm", key: "k" } }]) expect((await record(bad)).status).toBe(400)

  const read = `POST /v1/entries/${body.entry.id}/payloads/read`
  expect((await maria(read, {})).body).toMatchObject({ status: 400, field: "reasonCode" })
  const answer = await maria(read, { reasonCode: "complaint" })
  expect(answer.body.data).toMatchObject([{ status: "found", contents: { text: "Dear Ada" } }])
  expect(answer.headers.get("cache-control")).toBe("no-store")

  const { approvalId } = (await maria("POST /v1/tools/purge/calls", { input: { id: "m1", note: "why" } })).body
  const review = async (who, scope) =>
    (await (await as(who, { actorType: "staff", scopes: [scope] }))(`POST /v1/approvals/${approvalId}/review`, {})).body
  const shown = { approval: { id: approvalId }, command: { contents: { id: "m1", note: "why" } }, targetState: null }
  expect(await review("user:noor", scopes.approve)).toMatchObject(shown)
  expect(await review("agent:bot", scopes.approve)).toMatchObject({ status: 403, reason: "NotAUser" })
  expect(await review("agent:auditor", scopes.payloads)).toMatchObject(shown)

  const reads = (await maria("GET /v1/entries?actionName=countersign.payload.read&order=asc")).body.data
  expect(reads.map(({ principalId }) => principalId)).toEqual(["maria", "noor", "auditor"])
  expect(JSON.stringify((await maria("GET /v1/entries")).body)).not.toContain("Dear Ada")
})
