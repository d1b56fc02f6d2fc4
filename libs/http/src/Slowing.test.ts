import { expect, it } from "vitest"
import { signInHeader } from "./api/SignIn.js"
import { serve } from "./server.fixture.js"

it("holds back refusals at every door once many have failed, and never a valid token from that address", async () => {
  const jwt = { issuer: "https://issuer.invalid", audience: "us", jwksUrl: "http://127.0.0.1:1/keys" }
  const { anonymous, staff, stop } = await serve({ serve: { failedSignInsPerMinute: 2, jwt } })
  const [maria, revoked] = [await staff(), await staff("sam")]
  await revoked.revoke()
  const bearer = (token: string) => ({ authorization: `Bearer ${token}` })
  const answered: Array<string> = []
  const note = async (name: string, sent: Promise<{ status: number }>) => {
    const { status } = await sent
    answered.push(name)
    return status
  }
  // A request with no credential, as a client's first is, tries nothing and is not counted.
  for (let n = 0; n < 3; n++) expect((await anonymous("GET /v1/me")).status).toBe(401)
  for (let n = 0; n < 2; n++) expect((await revoked("GET /v1/me")).status).toBe(401)

  const held = [
    note("rest", revoked("GET /v1/me")),
    note("mcp", revoked("POST /mcp", {})),
    note("jwt", anonymous("GET /v1/me", undefined, bearer("a.b.c"))),
    note("sign-in", revoked("POST /v1/sign-in")),
    note("link", anonymous("POST /v1/sign-in", undefined, bearer("csl_used"))),
    note("cookie", anonymous("GET /v1/me", undefined, { [signInHeader]: "ended" }))
  ]
  for (let n = 0; n < 5; n++) expect((await maria("GET /v1/me")).status).toBe(200)
  expect((await maria("POST /v1/sign-in")).status).toBe(200)
  expect((await anonymous("GET /v1/me")).status).toBe(401)
  expect(answered).toEqual([])
  await stop()
  expect(await Promise.all(held)).toEqual(Array(6).fill(401))
})
