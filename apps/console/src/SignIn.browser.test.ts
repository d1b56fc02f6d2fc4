import { cli, receiver, testDatabase } from "@countersign/testing"
import { Authentication, Unauthenticated } from "countersign"
import { Effect, Layer } from "effect"
import { exportJWK, generateKeyPair, SignJWT } from "jose"
import { expect, it } from "vitest"
import { audit, button, goTo, sees, useBrowser } from "./browser.fixture.js"
import { own, serve, tool } from "./server.fixture.js"
import { paste, proxy } from "./signIn.fixture.js"

const open = useBrowser()

it("signs in once with the link that the built command prints", async () => {
  const { output } = cli((await testDatabase()).env).start(["--json", "dev", "--port", "0"])
  await expect.poll(() => output.stdout).toContain("\n")
  const { url, signInUrl } = JSON.parse(output.stdout)
  const page = await open(signInUrl)
  await sees(page, "Nothing waits for you")
  expect(page.url()).toBe(`${url}/#/approvals`)
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict", path: "/v1" }])
  expect((await fetch(url)).headers.get("content-security-policy")).toMatch(
    /default-src 'none'.*frame-ancestors 'none'/
  )

  const second = await open(signInUrl)
  await sees(second.getByRole("alert"), "has been used")
  await audit(second, "sign-in")
})

it("shares a session between tabs, and ends it on a sign-out or when its token is revoked", async () => {
  const { url, staff } = await serve()
  const maria = await staff("maria")
  const page = await open(url)
  await paste(page, "   ")
  await sees(page.getByRole("alert"), "The field is empty. Paste your token into it.")
  await paste(page, "not-a-token")
  await sees(page.getByRole("alert"), "not valid")
  await paste(page, ` Bearer ${maria.secret} `)
  await button(page, "Switch between light and dark").click()
  expect(await page.evaluate("JSON.stringify(localStorage) + document.cookie")).not.toContain(maria.secret)

  const tab = await page.context().newPage()
  await tab.goto(url)
  await sees(tab, "Nothing waits for you")
  expect(await tab.evaluate("getComputedStyle(document.body).colorScheme")).toBe("dark")
  await button(tab, "Sign out").click()
  await paste(page, maria.secret)
  await sees(tab, "Nothing waits for you")
  await maria.revoke()
  await sees(page.getByRole("alert"), "revoked")
  expect(await page.getByRole("navigation").count()).toBe(0)
})

it("offers only what the scopes allow, under a proxy's prefix, and says when the server is gone", async () => {
  const { url, staff, agentOf, stop } = await serve()
  const front = Object.assign(await proxy(), { target: url })
  const linkFor = async (scope: string) => (await (await staff("sam", own(scope))).link()).replace(url, front.url)
  await agentOf(await staff("maria"))

  const page = await open(await linkFor("operate"))
  await sees(page, "Your sign-in does not open this page")
  expect(await page.getByRole("navigation").innerText()).toBe("Operations")
  await goTo(page, "operations")
  await sees(page, "No job is failing.")
  await sees(page, "To see these, your sign-in needs the scope action-ledger:read.")

  await page.goto(await linkFor("read"))
  await sees(page, "Nothing waits for you")
  await goTo(page, "operations")
  await sees(page, "billing-bot")
  expect(await page.getByRole("main").getByRole("button").count()).toBe(0)

  await stop()
  await goTo(page, "approvals")
  await sees(page.getByRole("alert"), /\(status 502\)\. What you see may be out of date/)
})

it("keeps a link through an outage, and tells of a used link and of a revoked token each in its turn", async () => {
  const { url, staff } = await serve()
  const front = Object.assign(await proxy(), { target: url, isDown: true })
  const maria = await staff("maria")
  const link = (await maria.link()).replace(url, front.url)
  const page = await open(link)
  await sees(page, "This page keeps your link.")
  expect(page.url()).toBe(link)
  await audit(page, "sign-in-outage")
  front.isDown = false
  await button(page, "Try again").click()
  await sees(page, "Nothing waits for you")

  await page.goto(link)
  await sees(page.getByRole("alert"), /has been used.*still signed in/)
  await audit(page, "sign-in-used-link")
  // As npm start does when it stops.
  await maria.revoke()
  await sees(page.getByRole("alert"), /^\s*Your sign-in has ended.*revoked.*Open the newest sign-in link/)
  await audit(page, "sign-in-restarted")
  await page.goto((await (await staff("maria")).link()).replace(url, front.url))
  await sees(page, "Nothing waits for you")
  expect(await page.getByRole("alert").count()).toBe(0)
})

const demanding = [tool("pay", { approval: "required", policy: { console: true, signedInWithin: "5 minutes" } })]

const approve = async (page) => {
  await button(page, "Approve").click()
  await button(page, "Confirm approval").click()
  await sees(page, "You approved this.")
}

it("signs in by JWT, says why one has no scopes, and asks for a newer one", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256")
  const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] })
  const { url: issuer } = await receiver((response) => response.end(keys))
  const jwt = { issuer, audience: "ledger", jwksUrl: issuer, scopeClaims: ["scp"] }
  const { url, as } = await serve({ tools: demanding, serve: { jwt } })
  const front = Object.assign(await proxy(), { target: url })
  const sign = (claims: object) =>
    new SignJWT({ iss: issuer, aud: "ledger", sub: "noor", principal_type: "user", actor_type: "staff", ...claims })
      .setProtectedHeader({ alg: "ES256" })
      .setExpirationTime("10 minutes")
      .sign(privateKey)
  const { approvalId } = await (await as("agent:a1", { scopes: ["billing"] })).call("pay", { id: "INV-7" })
  const [scp, now] = [own("read", "approve"), Math.floor(Date.now() / 1000)]

  const page = await open(`${front.url}/#/approvals/${approvalId}`)
  await paste(page, await sign({ roles: scp }))
  await sees(page, "The token has roles, which serve.jwt.scopeClaims does not name.")
  await audit(page, "sign-in-no-scopes")
  await button(page, "Sign out").click()
  await paste(page, await sign({ scp, auth_time: now - 3600 }))
  await button(page, "Sign in again").click()
  await paste(page, await sign({ scp, auth_time: now }))
  await approve(page)
})

it("knows a browser by the host's cookie, and counts it as the console", async () => {
  const people = {
    "app=noor": {
      userId: "noor",
      actorType: "staff",
      scopes: own("read", "approve"),
      signedInAt: new Date().toISOString()
    },
    "app=bot": { callerType: "agent", agentId: "a1", scopes: ["billing"] }
  }
  const authenticate = ({ cookie }) =>
    people[cookie] ? Effect.succeed(people[cookie]) : Effect.fail(new Unauthenticated({ message: "Who is this?" }))
  const authentication = Layer.succeed(Authentication, { authenticate })
  const { url } = await serve({ tools: demanding, serve: { authentication } })
  const front = Object.assign(await proxy(), { target: url })
  const post = async (cookie: string, path: string, body: object) => {
    const headers = { cookie, "content-type": "application/json" }
    return (await fetch(`${url}/v1${path}`, { method: "POST", headers, body: JSON.stringify(body) })).json()
  }
  const { approvalId } = await post("app=bot", "/tools/pay/calls", { input: { id: "INV-7" } })
  expect(await post("app=noor", `/approvals/${approvalId}/approve`, { confirmed: true })).toMatchObject({
    reason: "ConsoleOnly"
  })

  const page = await open(`${front.url}/#/approvals/${approvalId}`)
  await sees(page, "Sign in to the application")
  await audit(page, "sign-in-host")
  await page.context().addCookies([{ name: "app", value: "noor", url: new URL(front.url).origin }])
  await button(page, "I have signed in").click()
  await approve(page)
  expect(await button(page, "Sign out").count()).toBe(0)
  await page.context().clearCookies()
  await sees(page, "Sign in to the application")
})
