import { ActionKind, draft, EntryStatus, PrincipalType, Risk } from "@countersign/model"
import { conformanceText } from "@countersign/testing/conformance"
import { expect, it } from "vitest"
import { formats } from "./Formats.js"

const read = (path: string) => JSON.parse(conformanceText(`ocsf/${path}.json`))
const attributesOf = (...paths: ReadonlyArray<string>) =>
  Object.assign({}, ...paths.map((path) => read(path).attributes))
const at = (event: object, path: string) => path.split(".").reduce((value, key) => value?.[key], event)

const rules = read("api-activity-required")
const [base, activity] = [attributesOf("events/base_event"), attributesOf("events/application/api_activity")]
const object = (...names: ReadonlyArray<string>) => attributesOf(...names.map((name) => `objects/${name}`))
const known = {
  metadata: object("metadata"),
  "metadata.product": object("_entity", "product"),
  actor: object("actor"),
  "actor.user": object("_entity", "user"),
  api: object("api"),
  src_endpoint: object("endpoint", "network_endpoint")
}

it.each(EntryStatus.literals)("writes an entry that is %s as an API Activity", (status) => {
  for (const [n, actionKind] of ActionKind.literals.entries()) {
    const fields = { actionName: "a", principalId: "p", targetType: "t", targetId: "1", status, actionKind }
    const more = { principalType: PrincipalType.literals[n % 5]!, evaluatedRisk: Risk.literals[n % 4] }
    const optional = n % 2 ? { sessionId: "s", correlationId: "c", summary: "x" } : {}
    const entry = { ...draft({ ...fields, ...more, ...optional }), occurredAt: "2026-01-01T00:00:00.123456Z" }
    const event = JSON.parse(formats.ocsf.line(entry))

    for (const path of rules.required) expect(at(event, path) ?? undefined, path).toBeDefined()
    for (const [path, some] of Object.entries<Array<string>>(rules.at_least_one)) {
      expect(
        some.some((key) => at(event, `${path}.${key}`)),
        path
      ).toBe(true)
    }
    expect(event).toMatchObject({
      category_uid: rules.category_uid,
      class_uid: rules.class_uid,
      type_uid: rules.class_uid * 100 + event.activity_id,
      time: Date.UTC(2026, 0, 1, 0, 0, 0, 123),
      metadata: { version: read("version").version, uid: entry.id }
    })
    expect(Object.keys({ ...base, ...activity })).toEqual(expect.arrayContaining(Object.keys(event)))
    for (const [path, attributes] of Object.entries(known)) {
      expect(Object.keys(attributes), path).toEqual(expect.arrayContaining(Object.keys(at(event, path))))
    }
    expect(event.activity_name).toBe(activity.activity_id.enum[event.activity_id]?.caption ?? actionKind)
    const { type_id: type, type: caption } = event.actor.user
    expect(caption).toBe(type === 99 ? entry.principalType : known["actor.user"].type_id.enum[type].caption)
  }
})
