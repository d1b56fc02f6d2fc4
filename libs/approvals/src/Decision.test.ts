import { admitCaller } from "@countersign/model"
import { agent, user } from "@countersign/testing"
import { Either } from "effect"
import { expect, it } from "vitest"
import { evolve, opened } from "./Approval.js"
import { decide } from "./Decision.js"

const now = "2030-01-01T00:00:00.000000Z"
const expiresAt = "2030-01-02T00:00:00.000000Z"
const capability = { capabilityId: "refund", capabilityVersion: "v1" }

/** A request by user:asker on the authority of user:boss. `when` gives the tags of the events, or why not. */
const given = (declared, ...history) => {
  const policy = { quorum: 1, approvers: null, approverScope: null, independent: false, ...declared }
  const request = opened({
    ...capability,
    policy,
    expiresAt,
    assignee: null,
    requestedByPrincipalType: "user",
    requestedByPrincipalId: "asker",
    delegators: [
      { type: "user", id: "boss" },
      { type: "agent", id: "planner" }
    ]
  })
  return {
    when: (_tag, context = user(), { at = now, delegation = null } = {}) => {
      const by = { ...Either.getOrThrow(admitCaller(context)), delegation }
      const command = { _tag, by, comment: null, selected: { ...capability, policy } }
      return Either.match(decide(history.reduce(evolve, request), command, at), {
        onLeft: ({ reason }) => reason,
        onRight: (events) => events.map((event) => event._tag)
      })
    }
  }
}
const event = (_tag, by) => ({ _tag, by, at: now, comment: null })
const [two, three] = [{ quorum: 2 }, { quorum: 3 }]

it("approves with the vote that meets the quorum", () => {
  expect(given(three).when("Approve")).toEqual(["Voted"])
  expect(given(three, event("Voted", "u2")).when("Approve")).toEqual(["Voted"])
  expect(given(three, event("Voted", "u2"), event("Voted", "u3")).when("Approve")).toEqual(["Approved"])
})

it("counts each approver once, and never the requester", () => {
  const voted = given(two, event("Voted", "u1"))
  expect(voted.when("Approve", user("u1"))).toEqual([])
  expect(voted.when("Approve", user("asker"))).toBe("OwnRequest")
  expect(voted.when("Approve", agent("u2"))).toBe("NotAUser")
  expect(voted.when("Approve", user("u2"), { delegation: { id: "d", delegators: [] } })).toBe("NotAUser")
})

it("ends with one denial, even from someone who was in favour", () => {
  const voted = [event("Voted", "u1"), event("Voted", "u2")]
  expect(given(three, ...voted).when("Deny", user("u1"))).toEqual(["Denied"])
  const denied = given(three, ...voted, event("Denied", "u1"))
  expect(denied.when("Deny", user("u1"))).toEqual([])
  for (const id of ["u1", "u2", "u3"]) expect(denied.when("Approve", user(id))).toBe("AlreadyDecided")
})

it("takes no vote from the instant of expiry, which never approves", () => {
  const voted = given(two, event("Voted", "u1"))
  for (const id of ["u1", "u2"]) expect(voted.when("Approve", user(id), { at: expiresAt })).toBe("ApprovalExpired")
  expect(voted.when("Expire")).toEqual([])
  expect(voted.when("Expire", user(), { at: expiresAt })).toEqual(["Expired"])
})

it.each([
  [{ approvers: ["cfo"] }, user("cfo"), ["Approved"]],
  [{ approvers: ["cfo"] }, user("u1", { scopes: ["cfo"] }), "NotEligible"],
  [{ approverScope: "finance" }, user("u1", { scopes: ["finance"] }), ["Approved"]],
  [{ approverScope: "finance" }, user("finance"), "NotEligible"],
  [{ approvers: ["cfo"], approverScope: "finance" }, user("cfo"), ["Approved"]],
  [{ approvers: ["cfo"], approverScope: "finance" }, user("u1", { scopes: ["finance"] }), ["Approved"]],
  [{ approvers: ["asker"] }, user("asker"), "OwnRequest"],
  [{}, user("boss"), ["Approved"]],
  [{ independent: true, approvers: ["boss"] }, user("boss"), "NotIndependent"],
  [{ independent: true }, user("planner"), ["Approved"]]
])("under %j, a vote by %j gives %j", (policy, by, outcome) => {
  expect(given(policy).when("Approve", by)).toEqual(outcome)
})

it("lets no one decide when the list of approvers is empty", () => {
  expect(given({ approvers: [] }).when("Approve")).toBe("NotEligible")
})

it("lets only the eligible deny, or lift a denial", () => {
  const policy = { approvers: ["cfo"] }
  expect(given(policy).when("Deny")).toBe("NotEligible")
  expect(given(policy).when("Reopen", user("cfo"))).toBe("NotDenied")
  expect(given(policy, event("Denied", "cfo")).when("Reopen")).toBe("NotEligible")
  expect(given(policy, event("Denied", "cfo")).when("Reopen", user("cfo"))).toEqual(["Reopened"])
})

it("neither cancels nor expires an approval that has been used", () => {
  const used = given({}, event("Approved", "u1"), { _tag: "Used", at: now, actionId: "e1" })
  expect(used.when("Cancel")).toBe("AlreadyDecided")
  expect(used.when("Expire", user(), { at: expiresAt })).toEqual([])
})
