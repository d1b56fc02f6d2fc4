import { Either } from "effect"
import { expect, it } from "vitest"
import { admitEntry } from "./EntryInput.js"

const least = { actionName: "a.b", principalType: "user", principalId: "u1", targetType: "t", targetId: "1" }
const admit = (more: object) => Either.getOrThrow(admitEntry({ ...least, ...more }))
const refusal = (more: object) => Either.getOrThrow(Either.flip(admitEntry({ ...least, ...more })))

it("fills in the defaults, and gives rising ids", () => {
  expect(admit({ status: null })).toMatchObject({
    actionVersion: "v1",
    actionKind: "execute",
    status: "succeeded",
    evaluatedRisk: "low",
    organizationId: "default",
    idempotencyFingerprint: null
  })
  const ids = Array.from({ length: 500 }, () => admit({}).id)
  expect([...new Set(ids)].sort()).toEqual(ids)
})

it("takes text of exactly the limit, counted in bytes", () => {
  const atLimit = { targetId: "é".repeat(256), summary: "x".repeat(4096) }
  expect(admit(atLimit)).toMatchObject(atLimit)
})

const secret = "hunter2"

it.each<[string, object, string]>([
  ["targetId", { targetId: undefined }, "must be"],
  ["targetId", { targetId: " " }, "empty"],
  ["targetId", { targetId: secret + "é".repeat(253) }, "512 bytes"],
  ["targetId", { targetId: `${secret}\0` }, "NUL"],
  ["targetId", { targetId: `${secret}\ud800` }, "surrogate"],
  ["targetId", { targetId: { secret } }, "a string"],
  ["summary", { summary: secret.padEnd(4097) }, "4 KiB"],
  ["entry", { sensitiveReadDetail: { disclosedFieldSet: Array(7000).fill(secret) } }, "64 KiB"],
  ["status", { status: secret }, '"succeeded"'],
  ["reportedAt", { reportedAt: secret }, "must be a time"],
  ["amendsActionId", { amendsActionId: secret }, "UUID"],
  ["sumary", { sumary: secret }, "not a known field"],
  ["__proto__", JSON.parse(`{"__proto__":"${secret}"}`), "not a known field"],
  ["mutationDetail.note", { mutationDetail: { note: secret } }, "not a known field"],
  ["actionName", { actionName: ` Countersign.${secret}` }, "reserved"],
  ["authorizationSource", { authorizationSource: "countersign.gate" }, "reserved"],
  ["idempotencyScope", { idempotencyScope: "countersign.command" }, "reserved"],
  ["mutationDetail.commandResultRef", { mutationDetail: { commandResultRef: "countersign:payload/1" } }, "reserved"],
  ["payloads[0].storageRef", { payloads: [{ payloadKind: "k", storageRef: "countersign:payload/1" }] }, "reserved"],
  ["approvalId", { approvalId: `apr_${"0".repeat(32)}` }, "only Countersign"],
  ["delegationId", { delegationId: `dlg_${"0".repeat(32)}` }, "only Countersign"],
  ...["id", "occurredAt", "event", "stream", "streamVersion"].map((field): [string, object, string] => [
    field,
    { [field]: secret },
    "set by the ledger"
  ])
])("names %s and never quotes it (case %#)", (field, more, problem) => {
  const error = refusal(more)
  expect(error.field).toBe(field)
  expect(error.message).toContain(field)
  expect(error.message).toContain(problem)
  expect(JSON.stringify(error)).not.toContain(secret)
})

it("derives a fingerprint from the content, whatever its spelling or trace", () => {
  const under = (more: object) => admit({ idempotencyKey: "k", ...more }).idempotencyFingerprint
  expect(under({ status: "succeeded", summary: null, traceId: "another" })).toBe(under({}))
  expect(under({ reportedAt: new Date(0) })).toBe(under({ reportedAt: "1970-01-01T01:00:00+01:00" }))
  expect(under({ targetId: "2" })).not.toBe(under({}))
  expect(under({ mutationDetail: { reversalKind: "revert" } })).not.toBe(under({ mutationDetail: {} }))
  expect(under({ idempotencyFingerprint: "mine" })).toBe("mine")
})
