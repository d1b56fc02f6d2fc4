import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DelegationService, TokenService } from "@countersign/access"
import { defineTool, OutcomeService } from "@countersign/actions"
import { jsonLinesFile } from "@countersign/export"
import { BackgroundWorker } from "@countersign/jobs"
import { LedgerStore } from "@countersign/ledger"
import { PayloadService } from "@countersign/payloads"
import { generateKey } from "@countersign/proof"
import {
  agent,
  anEntry,
  approve,
  call,
  cluster,
  createRefunds,
  describeOnServer,
  hold,
  refunded,
  refundTool,
  serverDatabase,
  sqlOn,
  start,
  user
} from "@countersign/testing"
import { Deferred, Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

const sender = (sent: Array<string>, meanwhile: (id: string) => Effect.Effect<unknown, unknown> = () => Effect.void) =>
  (["never", "required"] as const).map((approval) =>
    defineTool({
      name: approval === "never" ? "send" : "wire",
      description: "",
      input: Schema.Struct({ id: Schema.String }),
      action: { name: `mail.${approval}`, targetType: "mail", commandTargetField: "id", approval },
      leftNoEffect: (error) => error === "busy",
      handler: ({ id }) =>
        Effect.zipRight(
          meanwhile(id),
          Effect.sync(() => sent.push(id))
        )
    })
  )

const send = (id: string, tool = "send", idempotencyKey = id) => call(agent(), tool, { id }, { idempotencyKey })
const refund = call(agent(), "refund", { invoice: "i1", amount: 5 }, { idempotencyKey: "refund" })
const workOnce = Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce)
const statesOf = (handled) =>
  handled.map(({ kind, target, state }) => `${kind} ${target.replace(/:\w{3}_\w+/, "")} ${state}`)

describeOnServer("recover", () => {
  it("after a failover keeps lost commands from running again, applies the rest anew, and lets the log go on", async () => {
    const { url, stopReplication, failOver } = await cluster({ clockSeconds: -60 })
    const { cwd, run: countersign, json } = cli({ DATABASE_URL: url })
    const sent: Array<string> = []
    const [reached, answered] = [Effect.runSync(Deferred.make<void>()), Effect.runSync(Deferred.make<void>())]
    let busy = true
    const meanwhile = (id: string) => {
      if ((id === "busy" && busy) || id === "failed") return Effect.fail(id)
      return id === "slow" ? Effect.zipRight(Deferred.succeed(reached, undefined), answered) : Effect.void
    }
    const publishCheckpoints = { file: join(cwd, "checkpoint") }
    writeFileSync(join(cwd, "effect.config.ts"), `export default ${JSON.stringify({ publishCheckpoints })}`)
    const exporters = [{ name: "archive", sink: jsonLinesFile(join(cwd, "archive", "entries.jsonl")) }]
    const config = {
      tools: [...sender(sent, meanwhile), refundTool({ effect: "database" })],
      exporters,
      publishCheckpoints
    }
    const [oldKey, newKey] = [generateKey("old"), generateKey("new")]
    const open = ({ signingKey }) => start(config, { databaseUrl: url, signingKey })
    const before = await open(oldKey)
    const [tokens, delegations, payloads, ledger] = await before.run(
      Effect.all([TokenService, DelegationService, PayloadService, LedgerStore])
    )
    const boss = user("boss", { scopes: ["mail", "action-ledger:payloads"] })
    const note = async (subject: string) => {
      const attachments = [{ payloadKind: "text", contents: { name: "Ada", town: "Ely" }, subjects: [subject] }]
      return (await before.run(ledger.append(anEntry(), { attachments }))).entry.id
    }

    await before.run(createRefunds)
    const token = await before.run(tokens.create(boss, { principal: { type: "agent", id: "a1" } }))
    const delegation = await before.run(delegations.grant(boss, { to: { type: "agent", id: "a1" }, scopes: ["mail"] }))
    await before.run(Effect.tap(hold(agent(), "wire", { id: "approved" }), approve))
    const [erased, redacted] = [await note("person:1"), await note("person:3")]
    await before.run(workOnce)
    const early = readFileSync(publishCheckpoints.file, "utf8")
    await stopReplication()

    await before.run(Effect.all([send("done"), send("twice"), send("approved", "wire"), refund]))
    await before.fail(send("busy"))
    await before.run(tokens.revoke(boss, { tokenId: token.id }))
    await before.run(delegations.revoke(boss, { delegationId: delegation.id }))
    const shortLived = await before.run(tokens.create(boss, { principal: { type: "agent", id: "a2" } }))
    await before.run(tokens.revoke(boss, { tokenId: shortLived.id }))
    await before.run(tokens.create(boss, { principal: { type: "agent", id: "a3" } }))
    await before.run(payloads.erase(boss, { subject: "person:1" }))
    await before.run(payloads.hold(boss, { subject: "person:2", reason: "A dispute" }))
    await before.run(payloads.redact(boss, { entryId: redacted, redact: { fields: ["name"] } }))
    const slow = before.run(send("slow"))
    await Effect.runPromise(reached)
    await before.fail(send("failed"))
    await before.run(workOnce)
    const late = readFileSync(publishCheckpoints.file, "utf8")

    failOver()
    await Effect.runPromise(Deferred.succeed(answered, undefined))
    // Its claim is lost, and its process puts that back with the outcome.
    const { value } = await slow
    await before.stop()
    const { run, fail } = await open(oldKey)
    await run(send("twice"))
    const warnings = async () => (await json(["status"])).warnings.map(({ code }) => code)
    expect(await warnings()).toContain("new_timeline")

    // An export that leaves the lost entries out must not pass for proof that there are none.
    const lacking = ["recover", "--export", "present.jsonl", "--yes"]
    writeFileSync(join(cwd, "present.jsonl"), (await countersign(["export"])).stdout)
    expect(await countersign(lacking)).toMatchObject({ status: 1, stderr: expect.stringContaining("has none of them") })
    await fail(workOnce)
    expect(await countersign(lacking)).toMatchObject({ status: 1, stderr: expect.stringContaining("known to be lost") })

    const count = "select count(*) from countersign.entries"
    const untouched = await sqlOn(url, count)
    const args = ["recover", "--export", "archive", "--as", "user:boss"]
    expect((await json([...args, "--dry-run"])).handled).toHaveLength(12)
    expect(await countersign(args)).toMatchObject({ status: 1, stderr: expect.stringContaining("--yes") })
    expect(await sqlOn(url, count)).toEqual(untouched)

    const first = await countersign([...args, "--yes", "--json"])
    expect(first.status).toBe(1)
    const { handled, floor, newest, lostCheckpoints } = JSON.parse(first.stdout)
    expect(statesOf(handled).map((line) => line.replace(/payload:\S+/, "payload"))).toEqual([
      "approval mail:approved cancelled",
      "token token applied",
      "delegation delegation applied",
      "token token settled",
      "command mail:done happened",
      "command mail:twice ran_again",
      "command mail:approved happened",
      "command invoice:i1 unknown",
      "command mail:failed unknown",
      "erasure subject:person:1 applied",
      "hold subject:person:2 applied",
      "redaction payload applied"
    ])
    expect(floor >= newest).toBe(true)
    expect(await warnings()).toEqual(["stamps_ahead"])

    sent.length = 0
    expect(await fail(send("done"))).toMatchObject({ reason: "ResultNotKept" })
    expect(await fail(call(agent(), "send", { id: "other" }, { idempotencyKey: "done" }))).toMatchObject({
      code: "IDEMPOTENCY_CONFLICT"
    })
    expect(await fail(send("approved", "wire", "a fresh key"))).toMatchObject({ code: "APPROVAL_REQUIRED" })
    expect(await fail(send("failed"))).toMatchObject({ code: "OUTCOME_UNKNOWN" })
    expect(await run(send("slow"))).toMatchObject({ value, replayed: true })
    busy = false
    await run(send("busy"))
    expect(sent).toEqual(["busy"])
    const { entryId } = await fail(refund)
    const [outcomes, after] = await run(
      Effect.all([
        OutcomeService,
        Effect.all({ tokens: TokenService, delegations: DelegationService, payloads: PayloadService })
      ])
    )
    expect((await run(outcomes.unresolved())).data).toHaveLength(2)
    await run(
      outcomes.resolve(boss, { entryId, outcome: "did_not_happen", reason: "Its row is gone.", confirmed: true })
    )
    await run(refund)
    expect(await run(refunded)).toEqual([5])

    expect((await run(after.tokens.list())).data).toMatchObject([{ status: "revoked" }])
    expect(await run(after.delegations.get(delegation.id))).toMatchObject({ status: "revoked" })
    const read = async (entryId: string) => (await run(after.payloads.read(boss, { entryId, reasonCode: "test" })))[0]
    expect(await read(erased)).toMatchObject({ status: "erased" })
    expect(await read(redacted)).toMatchObject({ contents: { name: "[redacted]", town: "Ely" } })
    await run(after.payloads.release(boss, { subject: "person:2", reason: "Settled" }))
    // A second run undoes nothing that was done since the first.
    expect(await json(args)).toMatchObject({ handled: [], lostCheckpoints: [], complete: true })
    expect((await run(after.payloads.holds())).data).toEqual([])

    expect(readFileSync(lostCheckpoints[0].keptAt, "utf8")).toBe(late)
    expect((await fail(workOnce)).message).toContain("no key may sign two histories")
    await (await open(newKey)).run(workOnce)
    expect(await warnings()).toEqual(["stamps_ahead"])
    writeFileSync(join(cwd, "early"), early)
    const keys = ["--key", `${oldKey.publicKey},${newKey.publicKey}`]
    for (const checkpoint of ["early", "checkpoint"]) {
      expect(await json(["verify", ...keys, "--checkpoint", checkpoint])).toMatchObject({ ok: true })
    }
    expect((await countersign(["verify", ...keys, "--checkpoint", lostCheckpoints[0].keptAt])).status).toBe(1)
    expect((await countersign(["rebuild", "--check"])).status).toBe(0)
  })

  it("reads an export as it may have been saved, refuses one that it cannot trust, and leaves a held subject alone", async () => {
    const [original, restored] = [await serverDatabase(), await serverDatabase()]
    const source = await start({}, { databaseUrl: original })
    await source.run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry())))
    await source.run(Effect.flatMap(PayloadService, (payloads) => payloads.erase(user(), { subject: "person:1" })))
    const exported = async (databaseUrl: string, ...flags: ReadonlyArray<string>) =>
      (await cli({ DATABASE_URL: databaseUrl }).run(["export", ...flags])).stdout
    const { cwd, run, json } = cli({ DATABASE_URL: restored })
    writeFileSync(join(cwd, "e.jsonl"), await exported(original))
    expect((await run(["recover", "--export", "e.jsonl", "--yes"])).stderr).toContain("Check that DATABASE_URL")
    await json(["payloads", "hold", "person:1", "--reason", "A dispute"])
    const [lost, shared] = [await exported(original), await exported(restored)]
    const recover = (text: string, ...flags: ReadonlyArray<string>) => {
      writeFileSync(join(cwd, "e.jsonl"), text)
      return run(["recover", "--export", "e.jsonl", "--yes", ...flags])
    }

    for (const [text, problem] of [
      [lost, "shares no entry with this ledger"],
      ["", "shares no entry with this ledger"],
      [shared + lost.slice(0, -40), "Line 4 of e.jsonl is not one whole entry"],
      [await exported(original, "--format", "csv"), "format jsonl"],
      [await exported(original, "--format", "ocsf"), "Line 1 of e.jsonl is not an entry: it has no id"],
      [shared + lost.replace(/"id":"\w/, '"id":"z'), "Line 2 of e.jsonl: id"]
    ]) {
      expect(await recover(text)).toMatchObject({ status: 1, stderr: expect.stringContaining(problem) })
    }
    expect(await exported(restored)).toBe(shared)
    const future = shared + shared.replace(/"occurredAt":"\d{4}/, '"occurredAt":"2999')
    const { floor } = JSON.parse((await recover(future, "--stopped-at", "2999-01-01", "--json")).stdout)
    expect(Date.parse(floor)).toBeLessThanOrEqual(Date.now())

    const { status, stdout } = await recover(`\uFEFF${(shared + lost + "\n" + lost).replaceAll("\n", "\r\n")}`)
    expect(status).toBe(1)
    expect(stdout).toContain("The ledger lacks 3 of them")
    expect(stdout).toMatch(/erasure .* person:1 is under a legal hold/)
    await json(["payloads", "release", "person:1", "--reason", "Settled"])
    expect(await recover(shared + lost)).toMatchObject({ status: 0, stdout: expect.stringContaining("Applied anew") })
  })
})
