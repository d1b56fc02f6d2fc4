import { once } from "node:events"
import { readdirSync, readFileSync, rmSync, symlinkSync, mkdirSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { generateKey } from "@countersign/proof"
import {
  describeOnServer,
  freePort,
  receiver,
  repositoryRoot,
  serverDatabase,
  sqlOn,
  webhookSecret
} from "@countersign/testing"
import { openLedger } from "countersign/promises"
import { expect, it, onTestFinished, vi } from "vitest"
import { cli } from "../cli.fixture.js"

const read = ({ status, stdout }) => {
  const { ok, checks } = JSON.parse(stdout)
  expect(status).toBe(ok ? 0 : 1)
  const found = Object.fromEntries(checks.map(({ name, status, message }) => [name, `${status}: ${message}`]))
  return { ok, ...found }
}
const examine = async (program, ...args: Array<string>) => read(await program.run(["doctor", "--json", ...args]))
const says = (status: string, words = "") => expect.stringMatching(new RegExp(`^${status}: .*${words}`))
const key = (byte: string) => ({ COUNTERSIGN_MASTER_KEY: byte.repeat(32) })

describeOnServer("doctor", () => {
  it("passes a sound installation, and names what is wrong with a role, a key, a clock or the storage", async () => {
    const admin = await serverDatabase({ migrated: false })
    const as = (role: string, more = {}) =>
      cli({
        DATABASE_URL: Object.assign(new URL(admin), { username: `countersign_${role}` }).href,
        COUNTERSIGN_SIGNING_KEY: signingKey,
        ...key("ab"),
        ...more
      })
    const { signingKey } = generateKey("test")
    await sqlOn(admin, readFileSync(join(repositoryRoot, "infra/roles.sql"), "utf8"))
    expect(await examine(as("app"))).toMatchObject({
      ok: false,
      clock: says("ok"),
      schema: says("failed", "countersign migrate"),
      role: says("skipped")
    })
    await as("owner").json(["migrate"])
    await as("app").json(["worker", "--once"])

    const contents = () =>
      sqlOn(
        admin,
        `select tablename, query_to_xml(format('select t::text from countersign.%I as t', tablename), true, true, '')::text
         from pg_tables where schemaname = 'countersign' order by 1`
      )
    const before = await contents()
    const { ok, ...checks } = await examine(as("app"))
    expect([ok, Object.values(checks)]).toEqual([true, Array(11).fill(says("ok"))])
    expect(await contents()).toEqual(before)
    expect((await as("app").run(["doctor"])).stdout).toMatch(/^CHECK +RESULT[^]*0 checks failed, with 0 warnings/)

    expect(await examine(as("owner"))).toMatchObject({ ok: true, role: says("warning", "countersign_app") })
    expect(await examine(as("reader"))).toMatchObject({ ok: false, role: says("failed", "may not append") })
    expect(await examine(as("app", { COUNTERSIGN_MASTER_KEY: "", COUNTERSIGN_SIGNING_KEY: "hush" }))).toMatchObject({
      "master key": says("warning", "Set COUNTERSIGN_MASTER_KEY"),
      "signing key": expect.stringMatching(/^failed(?!.*hush)/)
    })

    await sqlOn(admin, "update countersign.fingerprint_key set master_key_id = 'another'")
    await sqlOn(admin, `alter database ${new URL(admin).pathname.slice(1)} set default_transaction_read_only = on`)
    const { now } = Date
    const ahead = vi.spyOn(Date, "now").mockImplementation(() => now() + 90_000)
    onTestFinished(() => ahead.mockRestore())
    expect(await examine(as("app"))).toMatchObject({
      clock: says("failed", "s ahead of the database's.*NTP"),
      storage: says("failed", "read-only"),
      "master key": says("failed", "master key another"),
      deliveries: says("ok")
    })
  })

  it("probes each destination without delivering, while the database is silent", async () => {
    const silent = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1")
    onTestFinished(() => void silent.close())
    await once(silent, "listening")
    const { port } = silent.address() as { port: number }
    const answers = { denied: [403, "AccessDenied"], fine: [404, "NoSuchKey"], unknown: [403, "InvalidAccessKeyId"] }
    const methods: Array<string> = []
    const store = await receiver((response, { path }) => {
      const [status, code] = answers[path.split("/")[1]!]
      methods.push(response.req.method!)
      response.writeHead(status).end(`<Code>${code}</Code>`)
    })
    const hook = await receiver()
    const program = cli({
      DATABASE_URL: `postgres://me:hush@127.0.0.1:${port}/db`,
      COUNTERSIGN_WEBHOOK_SECRET: webhookSecret,
      COUNTERSIGN_PAYLOAD_BUCKET: `${store.url}/fine`,
      AWS_ACCESS_KEY_ID: "id",
      AWS_SECRET_ACCESS_KEY: "hush"
    })
    mkdirSync(join(program.cwd, "node_modules"))
    symlinkSync(repositoryRoot, join(program.cwd, "node_modules/countersign"))
    writeFileSync(
      join(program.cwd, "effect.config.ts"),
      `import { functionSink, jsonLinesFile, otlpSink, s3Sink, webhookSink } from "countersign/promises"
      const sinks = {
        file: jsonLinesFile("new/folder/a.jsonl"),
        blocked: jsonLinesFile("effect.config.ts/a.jsonl"),
        hook: webhookSink({ url: "${hook.url}/hush" }),
        short: webhookSink({ url: "${hook.url}", secret: "${Buffer.alloc(16).toString("base64")}" }),
        down: otlpSink({ url: "http://127.0.0.1:${await freePort()}/v1/logs" }),
        mute: otlpSink({ url: "https://127.0.0.1:${port}/v1/logs" }),
        writeOnly: s3Sink({ url: "${store.url}/denied" }),
        unknown: s3Sink({ url: "${store.url}/unknown" }),
        own: functionSink(() => process.exit(9))
      }
      export default {
        exporters: Object.entries(sinks).map(([name, sink]) => ({ name, sink })),
        publishCheckpoints: { bucket: { url: "${store.url}/denied" }, file: "checkpoint" },
        notifications: [{ url: "${hook.url}", format: "slack" }],
        publicUrl: "https://countersign.invalid",
        rules: "absent.yaml"
      }`
    )
    const finished = await program.start(["doctor", "--json", "--timeout", "5s"]).finished
    expect(read(finished)).toMatchObject({
      ok: false,
      database: says("failed", "DATABASE_URL"),
      "master key": says("skipped"),
      configuration: says("failed", "absent.yaml"),
      "sink file": says("ok"),
      "sink blocked": says("failed", "Choose a path"),
      "sink hook": says("ok", "Nothing was sent"),
      "sink short": says("warning", "24 bytes"),
      "sink down": says("failed", "ECONNREFUSED"),
      "sink mute": says("failed", "No answer within 5s"),
      "sink writeOnly": says("ok", "Writing was not tried"),
      "sink unknown": says("failed", "InvalidAccessKeyId"),
      "sink own": says("skipped"),
      "payload bucket": says("ok"),
      "checkpoint bucket": says("failed", "s3:ListBucket"),
      "checkpoint file": says("ok"),
      "notifications[0]": says("ok")
    })
    expect(finished.stdout + finished.stderr).not.toContain("hush")
    expect([hook.received, new Set(methods)]).toEqual([[], new Set(["GET"])])
    expect(readdirSync(program.cwd).sort()).toEqual(["effect.config.ts", "node_modules"])
  })

  it("reports a delivery that a worker has failed, and a configuration that does not load", async () => {
    const DATABASE_URL = await serverDatabase()
    const program = cli({ DATABASE_URL })
    await program.json(["worker", "--once"])
    await sqlOn(DATABASE_URL, "update countersign.exporters set failures = 1, last_error = 'It said no.'")
    expect(await examine(program, "--config", "absent.ts")).toMatchObject({
      role: says("warning", "superuser"),
      "signing key": says("warning", "unsigned"),
      deliveries: says("failed", "search: It said no."),
      configuration: says("failed", "no such file")
    })
  })
})

it("makes neither an embedded database nor its keys, and misses a key that was deleted", async () => {
  const program = cli({ COUNTERSIGN_MASTER_KEY: "", COUNTERSIGN_SIGNING_KEY: "" })
  expect(await examine(program)).toMatchObject({ database: says("failed", "no embedded database") })
  expect(readdirSync(program.cwd)).toEqual([])

  const folder = join(program.cwd, ".countersign")
  const attachments = [{ payloadKind: "note", contents: 1 }]
  const entry = { actionName: "a.b", targetType: "t", targetId: "1", principalType: "user", principalId: "u" }
  const ledger = await openLedger({ dataDir: folder })
  await ledger.append(entry, { attachments })
  // It stays open, so that the engine starts only once.
  onTestFinished(() => ledger.close())
  expect(await examine(program)).toMatchObject({ ok: true, tls: says("skipped"), "master key": says("ok") })

  rmSync(join(folder, "master.key"))
  expect(await examine(program)).toMatchObject({ "master key": says("failed", "restore .*master.key") })
  expect(readdirSync(folder).filter((name) => name.endsWith(".key"))).toEqual([])
  const { stdout, stderr } = await program.start(["status"]).finished
  for (const text of [stdout, stderr]) expect(text).toContain("lacks the ledger's master key")
  expect(await program.start(["worker", "--once"]).finished).toMatchObject({ status: 1 })
  const [, id] = /--lost (\w+)/.exec(stderr)!
  expect((await program.run(["payloads", "rotate-key", "--lost", id!])).stderr).toContain("--yes")
  await program.json(["payloads", "rotate-key", "--lost", id!, "--yes"])
  expect(await examine(program)).toMatchObject({ ok: true })
})
