import { setTimeout as sleep } from "node:timers/promises"
import { TokenService } from "@countersign/access"
import { user } from "@countersign/testing"
import { Effect } from "effect"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { serve } from "./server.fixture.js"

it.each(["agent:a1", "api_key:k1", "workflow:w1", "user:u1"])(
  "lets %s read, wait on and withdraw its own request with no scope, and no one else's",
  async (who) => {
    const { as, staff } = await serve()
    const [caller, bare, maria] = [await as(who, { scopes: ["mail"] }), await as(who), await staff()]
    const ask = async (id: string) =>
      `/v1/approvals/${(await caller("POST /v1/tools/purge/calls", { input: { id } })).body.approvalId}`
    const [first, second] = [await ask("m1"), await ask("m2")]

    const namesake = who.replace(/^\w+/, who.startsWith("agent") ? "user" : "agent")
    for (const stranger of [await as(`${who}x`, { scopes: ["mail"] }), await as(namesake), await as(who, {}, "acme")]) {
      const answers = [
        await stranger(`GET ${first}`),
        await stranger(`GET ${first}/wait`),
        await stranger(`POST ${first}/cancel`, {})
      ]
      expect(answers).toMatchObject(Array(3).fill({ status: 403, body: { reason: "MissingScope" } }))
    }

    expect(await bare(`GET ${first}`)).toMatchObject({ status: 200, body: { status: "pending" } })
    const waiting = [bare(`GET ${first}/wait`), bare(`GET ${second}/wait`)]
    expect((await bare(`POST ${first}/cancel`, { comment: "Not needed." })).body.status).toBe("cancelled")
    await maria(`POST ${second}/approve`, { confirmed: true })
    expect(await Promise.all(waiting)).toMatchObject([
      { body: { status: "cancelled" } },
      { body: { status: "approved" } }
    ])
    expect((await bare(`POST ${second}/cancel`, {})).body.status).toBe("cancelled")
    expect((await bare(`GET ${second}/wait`)).body.status).toBe("cancelled")
    expect((await bare("GET /v1/approvals")).status).toBe(403)
  }
)

it("shares the reads of waits that come apart, and refuses one whose token has just been revoked", async () => {
  const { as, run } = await serve()
  const caller = await as("agent:a1", { scopes: ["mail"] })
  const { approvalId } = (await caller("POST /v1/tools/purge/calls", { input: { id: "m1" } })).body
  const wait = () => caller(`GET /v1/approvals/${approvalId}/wait?waitSeconds=1`)
  const query = vi.spyOn(pg.Client.prototype, "query")
  onTestFinished(() => query.mockRestore())

  // A slow machine only lowers the rate.
  const began = performance.now()
  const answers = await Promise.all(Array.from({ length: 60 }, (_, at) => sleep(20 * at).then(wait)))
  expect((query.mock.calls.length * 1000) / (performance.now() - began)).toBeLessThan(20)
  expect(answers).toMatchObject(Array(60).fill({ body: { status: "pending" } }))

  await run(Effect.flatMap(TokenService, ({ revoke }) => revoke(user(), { tokenId: caller.id })))
  expect((await wait()).status).toBe(401)
})
