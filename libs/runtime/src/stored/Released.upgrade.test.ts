// The first release, installed from git, stores a ledger and goes on running while this version takes it over.
import { execFile, fork } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import { generateKey } from "@countersign/proof"
import { describeOnServer, repositoryRoot, scratchFolder, serverDatabase, sqlOn } from "@countersign/testing"
import { verifyBundle } from "countersign/proof"
import { buildSync } from "esbuild"
import { beforeAll, expect, it, onTestFinished } from "vitest"
import { agent, note, open, owner } from "./program.fixture.js"

const commit = "be89dda"
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "countersign")
const installed = join(cache, `release-${commit}`)
const released = join(installed, "node_modules/countersign")
const { signingKey, publicKey: keys } = generateKey("upgraded")
let script: string

beforeAll(async () => {
  if (!existsSync(installed)) {
    mkdirSync(cache, { recursive: true })
    const cwd = mkdtempSync(`${installed}-`)
    writeFileSync(join(cwd, "package.json"), "{}")
    const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(?!config_(registry|cache)$)/.test(name))
    const args = ["install", "--no-audit", "--no-fund", "--prefer-offline", `git+file://${repositoryRoot}#${commit}`]
    await promisify(execFile)("npm", args, { cwd, env: Object.fromEntries(inherited) })
    renameSync(cwd, installed)
  }
  const folder = scratchFolder()
  symlinkSync(join(installed, "node_modules"), join(folder, "node_modules"))
  script = join(folder, "released.mjs")
  const entryPoints = [join(import.meta.dirname, "released.fixture.ts")]
  buildSync({ entryPoints, outfile: script, bundle: true, format: "esm", packages: "external", tsconfigRaw: {} })
})

const commandOf =
  (root: string) =>
  async (DATABASE_URL: string, ...args: Array<string>) => {
    const line = [join(root, "dist/cli.js"), "--json", ...args]
    const ran = promisify(execFile)(process.execPath, line, { cwd: scratchFolder(), env: { DATABASE_URL } })
    return JSON.parse((await ran.catch((failure) => failure)).stdout)
  }
const [oldCommand, newCommand] = [commandOf(released), commandOf(repositoryRoot)]

const startOld = async (...opening: Parameters<typeof open>) => {
  const child = fork(script, [JSON.stringify(opening)], { execArgv: [], env: {} })
  const closed = once(child, "exit")
  onTestFinished(() => void child.kill("SIGKILL"))
  const answer = async () => (await Promise.race([once(child, "message"), closed]))[0]
  expect(await answer()).toBe("ready")
  return {
    call: (path: string, ...args: Array<unknown>) => (child.send([path, ...args]), answer()),
    stop: () => (child.disconnect(), closed)
  }
}
type Old = Awaited<ReturnType<typeof startOld>>

const order = (tool: string, id: string) => [agent, tool, { id, cents: 100 }, { idempotencyKey: id }] as const

const withdraw = async ({ call }: Old, id: string): Promise<string> => {
  const { approvalId } = await call("ledger.call", ...order("refund", id))
  await call("ledger.approvals.cancel", agent, { approvalId, comment: "Not needed" })
  return approvalId
}

const store = async (old: Old) => {
  const { call } = old
  const hold = async (id: string): Promise<string> => (await call("ledger.call", ...order("refund", id))).approvalId
  const [pending, approved, denied] = [await hold("pending"), await hold("approved"), await hold("denied")]
  await call("ledger.approvals.approve", owner, { approvalId: approved, confirmed: true })
  await call("ledger.approvals.deny", owner, { approvalId: denied, confirmed: true, comment: "Unheard of" })
  for (const tool of ["place", "ship"]) await call("call", tool)
  await call("keyed")
  await call("ledger.append", note, { attachments: [{ payloadKind: "text", contents: "x", subjects: ["person:1"] }] })
  const token = () => call("ledger.tokens.create", owner, { principal: { type: "agent", id: agent.agentId } })
  const [good, revoked] = [await token(), await token()]
  await call("ledger.tokens.revoke", owner, { tokenId: revoked.id })
  const withdrawn = [await withdraw(old, "withdrawn")]
  await call("ledger.worker.runOnce")
  const bundle = await call("ledger.proofs.bundle", { approvalId: approved })
  return { pending, denied, withdrawn, good, revoked, bundle, consumed: await call("consume", "audit") }
}

const expectToBeShutOut = async ({ call }: Old, { pending }: Awaited<ReturnType<typeof store>>) => {
  const refusal = { code: "UNAVAILABLE", message: expect.stringContaining("Upgrade countersign") }
  expect(await call("ledger.call", ...order("ship", "late"))).toMatchObject(refusal)
  expect(await call("ledger.call", ...order("refund", "approved"))).toMatchObject(refusal)
  expect(await call("ledger.approvals.approve", owner, { approvalId: pending, confirmed: true })).toMatchObject(refusal)
  expect(await call("ledger.payloads.erase", owner, { subject: "person:1" })).toMatchObject(refusal)
  expect(await call("ledger.append", note)).toMatchObject({ entry: note })
}

const expectAllToHold = async (
  { ledger, call, keyed, ran }: Awaited<ReturnType<typeof open>>,
  folder: string,
  { pending, withdrawn, good, revoked, bundle, consumed }: Awaited<ReturnType<typeof store>>
) => {
  for await (const difference of ledger.projections.check()) expect.unreachable(JSON.stringify(difference))
  for (const id of withdrawn) expect((await ledger.approvals.get(id)).cancellation?.comment).toBe("Not needed")
  for (const again of [await call("place"), await call("ship"), await keyed()]) expect(again.replayed).toBe(true)

  await expect(ledger.call(...order("refund", "pending"))).rejects.toMatchObject({ approvalId: pending })
  await expect(ledger.call(...order("refund", "denied"))).rejects.toThrow(/denied/)
  await ledger.approvals.approve(owner, { approvalId: pending, confirmed: true })
  for (const id of ["pending", "approved", "approved"]) await ledger.call(...order("refund", id))
  expect(ran).toEqual(["pending", "approved"])

  expect(await ledger.tokens.authenticate(good.secret)).toMatchObject({ agentId: agent.agentId })
  await expect(ledger.tokens.authenticate(revoked.secret)).rejects.toThrow("revoked")

  expect(await ledger.payloads.erase(owner, { subject: "person:1" })).toMatchObject({ erased: 1 })

  await ledger.worker.runOnce()
  const ids: Array<string> = []
  for await (const { id } of ledger.tail()) ids.push(id)
  const resumed: Array<string> = []
  await ledger.checkpoints.consume(
    { name: "audit" },
    async (entries) => void resumed.push(...entries.map(({ id }) => id))
  )
  expect(resumed).toEqual(ids.slice(consumed))
  const exported = readFileSync(join(folder, "exported.jsonl"), "utf8").trim().split("\n")
  expect(exported.map((line) => JSON.parse(line).id)).toEqual(ids)
  expect((await ledger.search({ text: "unheard" })).data).toMatchObject([{ status: "denied" }])

  expect(verifyBundle(bundle, { keys }).checkpoint.size).toBe(consumed)
  expect(await ledger.proofs.verify({ keys, checkpoint: bundle.checkpoint })).toMatchObject({ ok: true, unsealed: 0 })
}

describeOnServer("a server", () => {
  it("is prepared beside the first release, and then taken over", async () => {
    const [admin, folder] = [await serverDatabase({ migrated: false }), scratchFolder()]
    const as = (role: string) => Object.assign(new URL(admin), { username: `countersign_${role}` }).href
    await sqlOn(admin, readFileSync(join(released, "infra/roles.sql"), "utf8"))
    expect(await oldCommand(as("owner"), "migrate")).toMatchObject({ version: 16 })
    await sqlOn(as("owner"), readFileSync(join(released, "infra/grants.sql"), "utf8"))
    const old = await startOld(as("app"), folder, { signingKey })
    const stored = await store(old)

    const prepared = await newCommand(as("owner"), "migrate", "--prepare")
    expect([prepared.version, prepared.remaining[0]]).toEqual([16, "0027_switch_over.sql"])
    stored.withdrawn.push(await withdraw(old, "withdrawn meanwhile"))
    expect(await old.call("ledger.call", ...order("ship", "meanwhile"))).toMatchObject({ value: { did: "meanwhile" } })
    expect((await old.call("ledger.approvals.list", { status: "pending" })).data).toMatchObject([
      { id: stored.pending }
    ])
    expect(await old.call("ledger.worker.runOnce")).toHaveProperty("exported")
    expect(await oldCommand(as("app"), "status")).toMatchObject({ schemaVersion: 16 })
    await expect(open(as("app"), folder)).rejects.toThrow("Run `countersign migrate`")

    expect(await newCommand(as("owner"), "migrate")).toMatchObject({ granted: true, remaining: [] })
    await expectToBeShutOut(old, stored)
    expect(JSON.stringify(await oldCommand(as("owner"), "migrate"))).toContain("Upgrade countersign")
    const upgraded = await open(as("app"), folder, { signingKey })
    onTestFinished(upgraded.ledger.close)
    await expectAllToHold(upgraded, folder, stored)
  })
})

it("takes over an embedded database that a process of the first release still serves", async () => {
  const folder = scratchFolder()
  const opening = [undefined, folder, { signingKey, dataDir: join(folder, "data") }] as const
  const old = await startOld(...opening)
  const stored = await store(old)

  await (await open(...opening)).ledger.close()
  await expectToBeShutOut(old, stored)
  await old.stop()
  const upgraded = await open(...opening)
  onTestFinished(upgraded.ledger.close)
  await expectAllToHold(upgraded, folder, stored)
})
