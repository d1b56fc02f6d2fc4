import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { admitCaller, contextOf, principalOf, type RequestContext } from "./Caller.js"

const everyId = { userId: "u", apiTokenId: "k", agentId: "a", workflowPrincipalId: "w", systemId: "s" }
const actorOf = (context: RequestContext) => Either.getOrThrow(admitCaller(context)).actor

describe.each([
  ["session", "user", "userId"],
  ["api_key", "api_key", "apiTokenId"],
  ["agent", "agent", "agentId"],
  ["workflow", "workflow", "workflowPrincipalId"],
  ["internal", "system", "systemId"]
] as const)("a caller of type %s", (callerType, type, field) => {
  it("is known by its own id alone", () => {
    expect(actorOf({ callerType, ...everyId, workflowRunId: "run" })).toMatchObject({
      principalType: type,
      principalId: everyId[field],
      apiTokenId: callerType === "api_key" ? "k" : null,
      workflowRunId: callerType === "workflow" ? "run" : null,
      internalRequest: callerType === "internal"
    })
  })

  it.each([undefined, null, "", " "])("does not fall back to another id when its own is %j", (id) => {
    expect(admitCaller({ callerType, ...everyId, [field]: id })).toMatchObject({ left: { reason: "NoPrincipal" } })
  })

  it("can be rebuilt from its principal", () => {
    expect(principalOf(actorOf(contextOf({ type, id: "x" })))).toEqual({ type, id: "x" })
  })
})

it("takes a context with no caller type for a session", () => {
  expect(actorOf(everyId).principalType).toBe("user")
  expect(admitCaller({ agentId: "a" })).toMatchObject({ left: { reason: "NoPrincipal" } })
})

it.each(["principalType", "principalId", "internalRequest"])("refuses a context that states its own %s", (field) => {
  expect(admitCaller({ userId: "u", [field]: "system" })).toMatchObject({ left: { _tag: "InvalidInput", field } })
})
