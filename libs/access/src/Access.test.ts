import { agent, entries, start, testDatabase, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { AccessService, ApprovalService, DelegationService, EnvelopeLedger, TokenService } from "countersign"
import { rebindSession } from "countersign/envelope"
import { Effect } from "effect"
import { expect, it } from "vitest"

const unscoped = user("noor", { enforceScopes: true })
const approvalId = "apr_1"
const refused = entries({ status: "denied" })

const approving = (context, more = {}) =>
  Effect.flatMap(ApprovalService, ({ approve }) => approve(context, { approvalId, confirmed: true, ...more }))

it.each([10, 1])(
  "keeps a refusal when its caller's transaction rolls back, with a pool of %i",
  async (maxConnections) => {
    const { run, fail } = await start({}, { ...(await testDatabase()).options, maxConnections })
    const inTransaction = Effect.flatMap(SqlClient, (sql) => sql.withTransaction(approving(unscoped)))
    expect(await fail(inTransaction)).toMatchObject({ reason: "MissingScope" })
    await expect
      .poll(() => run(refused))
      .toMatchObject([{ actionName: "action-ledger.approval.approve", principalId: "noor", targetId: approvalId }])
  }
)

it("keeps neither the input nor the message of a refusal", async () => {
  const { run, fail } = await start()
  const tokens = await run(TokenService)
  const { secret } = await run(tokens.create(user(), { principal: { type: "agent", id: "a" } }))
  const errors = [
    await fail(approving(user(), { comment: "about Ada" })),
    await fail(approving(unscoped, { approvalId: { about: "Ada" } })),
    await fail(tokens.revoke(user(), { tokenId: secret }))
  ]
  const recorded = await run(refused)
  expect(recorded.map(({ event }) => event.code)).toEqual(["NOT_FOUND", "AUTHORIZATION_DENIED", "NOT_FOUND"])
  for (const text of ["Ada", secret, ...errors.map(({ message }) => message)]) {
    expect(JSON.stringify(recorded)).not.toContain(text)
  }
})

it("records no refusal of malformed input, or of a caller without a name", async () => {
  const { run, fail } = await start()
  expect(await fail(approving(user(), { confirmed: "yes" }))).toMatchObject({ code: "INVALID_INPUT" })
  expect(await fail(approving({}))).toMatchObject({ reason: "NoPrincipal" })
  const unknown = Effect.flatMap(AccessService, ({ authorize }) => authorize(user(), "constructor"))
  expect(await fail(unknown)).toMatchObject({ code: "INVALID_INPUT" })
  expect(await run(refused)).toEqual([])
})

it("authorizes by the scopes that a delegation lends, whether or not the context asks for that", async () => {
  const { run, fail } = await start()
  const [{ authorize }, { grant }] = await run(Effect.all([AccessService, DelegationService]))
  const scopes = ["action-ledger:read", "action-ledger:operate"]
  const lent = { to: { type: "agent", id: "a1" }, scopes: ["action-ledger:read"] }
  const { id } = await run(grant(user("maria", { scopes, organizationId: "acme" }), lent))
  const delegate = agent("a1", { actorType: "staff", scopes, organizationId: "acme", delegationId: id })
  expect(await run(authorize(delegate, "entries.list"))).toEqual({ organizationId: "acme" })
  expect(await fail(authorize(delegate, "tokens.list"))).toMatchObject({ reason: "MissingScope" })
})

it("leaves no way round the scope to rebind a control session", async () => {
  const { run, fail } = await start()
  const ledger = await run(EnvelopeLedger)
  const coordinator = { ...unscoped, actorType: "staff", scopes: ["action-ledger:control"] }
  const key = { workerSession: "w1", task: "t1" }
  const session = await run(ledger.openSession(coordinator, { ...key, secrets: "s", leaseGeneration: 1 }))
  for (const rebinding of [session.rebind(2), Effect.provide(rebindSession(key, 2), ledger.stores(coordinator))]) {
    expect(await fail(rebinding)).toMatchObject({ reason: "UnauthorizedIssuer" })
  }
})
