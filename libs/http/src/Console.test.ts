import { scopes } from "@countersign/access"
import { describeOnServer, sqlOn } from "@countersign/testing"
import { CountersignHttp, openHttpHandler } from "countersign/http"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { entry, serve } from "./server.fixture.js"

/** What a browser sends once it has this answer to signing in. */
const sessionFrom = ({ headers, body }) => ({
  cookie: headers.get("set-cookie").split(";")[0],
  "countersign-session": body.key
})

it("exchanges a token for a cookie that needs its key, opens only /v1, and ends with a sign-out or its token", async () => {
  const { url, staff, anonymous } = await serve()
  const maria = await staff()
  const opened = await maria("POST /v1/sign-in")
  expect(opened.headers.get("set-cookie")).toMatch(/^countersign_\d+=\S+; Max-Age=604800; HttpOnly; SameSite=Strict$/)
  const overTls = await maria("POST /v1/sign-in", undefined, { origin: url.replace("http", "https") })
  expect(overTls.headers.get("set-cookie")).toContain("; Secure")
  const [session, other] = [sessionFrom(opened), sessionFrom(overTls)]
  const status = async (line: string, headers: Record<string, string>) =>
    (await anonymous(line, undefined, headers)).status

  expect((await anonymous("POST /v1/entries", entry, session)).body.entry).toMatchObject({
    principalId: "maria",
    sessionId: maria.id
  })
  expect(await status("GET /v1/me", { cookie: session.cookie })).toBe(401)
  expect(await status("GET /v1/me", { ...session, cookie: "" })).toBe(401)
  expect(await status("GET /v1/me", { ...session, cookie: other.cookie })).toBe(401)
  expect(await status("POST /v1/sign-out", { ...session, origin: "http://127.0.0.1:1" })).toBe(403)
  expect(await status("POST /mcp", session)).toBe(401)
  expect(await status("POST /v1/sign-in", session)).toBe(401)
  for (const alias of ["/v1/sign-in/", "/v1//sign-in", "/v1/sign-in;a", "/v1/sign%2Din"]) {
    expect(await status(`POST ${alias}`, session), alias).toBeGreaterThanOrEqual(400)
  }

  const closed = await anonymous("POST /v1/sign-out", undefined, session)
  expect(closed.headers.get("set-cookie")).toContain("Max-Age=0")
  expect([await status("GET /v1/me", session), await status("GET /v1/me", other)]).toEqual([401, 200])
  await maria.revoke()
  expect((await anonymous("GET /v1/me", undefined, other)).body.detail).toContain("revoked")
})

it("honours a sign-in link once, and for nothing but signing in", async () => {
  const { url, run, staff, anonymous } = await serve()
  const { secret } = await staff()
  const link = await run(Effect.flatMap(CountersignHttp, (http) => http.signInLink(url, secret)))
  const authorization = `Bearer ${link.replace(`${url}/#/sign-in/`, "")}`
  expect((await anonymous("GET /v1/me", undefined, { authorization })).status).toBe(401)
  const tries = await Promise.all([1, 2, 3].map(() => anonymous("POST /v1/sign-in", undefined, { authorization })))
  expect(tries.map(({ status }) => status).sort()).toEqual([200, 401, 401])
  const session = sessionFrom(tries.find(({ status }) => status === 200))
  expect((await anonymous("GET /v1/me", undefined, session)).body.principal.id).toBe("maria")
})

describeOnServer("a session", () => {
  it("works on another replica, is stored without its secrets, and lapses", async () => {
    const { url, options, staff } = await serve()
    const maria = await staff()
    const headers = sessionFrom(await maria("POST /v1/sign-in"))
    const replica = await openHttpHandler(options)
    onTestFinished(replica.close)
    const status = async () => (await replica.fetch(new Request(`${url}/v1/me`, { headers }))).status
    expect(await status()).toBe(200)

    const sql = (text: string) => sqlOn(options.databaseUrl, text)
    const stored = JSON.stringify(await sql("update countersign.sign_ins set expires_at = now() returning *"))
    for (const secret of [maria.secret, headers.cookie.split("=")[1], headers["countersign-session"]]) {
      expect(stored).not.toContain(secret)
    }
    expect(await status()).toBe(401)
    await maria("POST /v1/sign-in")
    expect(await sql("select from countersign.sign_ins")).toHaveLength(1)
  })
})

it("says of each request why the caller may not decide it, as a vote would", async () => {
  const { as, staff } = await serve()
  const asker = await staff("asker")
  const { approvalId } = (await asker("POST /v1/tools/purge/calls", { input: { id: "m1" } })).body
  const reader = await as("user:reader", { actorType: "staff", scopes: [scopes.read] })
  for (const caller of [asker, reader, await as("agent:a", { actorType: "staff", scopes: Object.values(scopes) })]) {
    const { reason, detail } = (await caller(`POST /v1/approvals/${approvalId}/approve`, { confirmed: true })).body
    expect((await caller("GET /v1/inbox")).body.data).toMatchObject([{ ineligible: { reason, detail } }])
  }
  const maria = await staff()
  await maria(`POST /v1/approvals/${approvalId}/deny`, { confirmed: true })
  expect((await maria("GET /v1/inbox")).body.data).toEqual([])
  expect((await maria(`GET /v1/inbox/${approvalId}`)).body).toMatchObject({
    approval: { status: "denied" },
    ineligible: null
  })
})

it("serves the page and its files to anyone, under a policy, and nothing else from their folder", async () => {
  const { anonymous, raw } = await serve()
  const page = await anonymous("GET /?from=mail")
  expect(Object.fromEntries(page.headers)).toMatchObject({
    "cache-control": "no-store",
    "content-security-policy": expect.stringMatching(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/),
    "x-frame-options": "DENY"
  })
  const files = Array.from(page.body.matchAll(/(?:src|href)="\.(\/[^"]+)"/g), ([, path]) => path)
  expect(files).toHaveLength(3)
  for (const path of files) {
    const { status, headers } = await anonymous(`GET ${path}`)
    expect([status, headers.get("content-encoding")]).toEqual([200, "gzip"])
    expect(headers.get("cache-control")).toContain("immutable")
  }
  const { request, answer } = raw("GET", "/assets/../index.html", {})
  request.end()
  expect((await answer).status).toBe(404)
})
