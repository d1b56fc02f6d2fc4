import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { mutantJson, scratchFolder } from "@countersign/testing"
import { Clock, Duration, Effect, Either } from "effect"
import { describe, expect, it, onTestFinished } from "vitest"
import {
  clearSessionBlock,
  type Envelope,
  EnvelopeIssuer,
  EnvelopeSession,
  fileStores,
  inspectSession,
  type IssueOptions,
  IssuerStore,
  sessionStatePath,
  SessionStore,
  sign
} from "../public.js"
import { remembered } from "../SessionState.js"
import { maxFileBytes } from "./Disk.js"
import { issuerStorePath } from "./Paths.js"

const key = { workerSession: "w_1", task: "t_1" }
const text = (path: string) => fs.readFileSync(path, "utf8")
const reworded = (envelope: Envelope) => Either.getOrThrow(sign("secret", { ...envelope, body: "Other words." }))

const world = () => {
  const root = scratchFolder()
  const path = sessionStatePath(root, key)
  type Work<A, E> = Effect.Effect<A, E, SessionStore | IssuerStore>
  const run = <A, E>(work: Work<A, E>) => Effect.runPromise(Effect.provide(work, fileStores(root)))
  const open = (as = key) => EnvelopeSession.make({ ...as, secrets: "secret", leaseGeneration: 1 })
  const issuing = (more: Partial<IssueOptions> = {}) =>
    Effect.flatMap(EnvelopeIssuer.make({ secret: "secret", role: "coordinator", session: "desk" }), (issuer) =>
      issuer.issue({
        targetWorkerSession: key.workerSession,
        targetTask: key.task,
        leaseGeneration: 1,
        scope: { exclusive: true, packageAllowlist: ["a"] },
        ...more
      })
    )
  const issue = (more?: Partial<IssueOptions>) => run(issuing(more))
  const receive = async (envelope: Envelope) => {
    const { status, error } = await run(Effect.flatMap(open(), (session) => session.receive(envelope)))
    return error ? `${status} ${error.reason}` : status
  }
  const fail = <A, E>(work: Work<A, E>) => run(Effect.flip(work))
  return { root, path, counters: issuerStorePath(root), run, fail, open, issuing, issue, receive }
}

/** Adds envelopes to a state file as Go would, which knows of no sidecar and no cap. */
const applyAsGo = (path: string, envelopes: ReadonlyArray<Pick<Envelope, "id" | "nonce" | "sequence">>) => {
  const state = { seen_ids: {}, seen_nonces: {}, ...JSON.parse(text(path)) }
  for (const { id, nonce, sequence } of envelopes) {
    state.seen_ids[id] = state.seen_nonces[nonce] = true
    Object.assign(state, { last_seq: Number(sequence), last_applied_id: id })
  }
  fs.writeFileSync(path, JSON.stringify({ ...state, scope: { package_allowlist: ["a"], exclusive: true } }))
}

it("creates nothing for a question, and otherwise private files and no litter", async () => {
  const { root, path, fail, issue, receive } = world()
  expect(await fail(inspectSession(key))).toMatchObject({ reason: "MissingBinding" })
  expect(fs.readdirSync(root)).toEqual([])
  await receive(await issue())
  const files = fs.readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  expect(files.map(({ name }) => name).sort()).toEqual([
    "issuer-seq.json",
    "issuer-seq.json.lock",
    "w_1__t_1.json",
    "w_1__t_1.json.lock",
    "w_1__t_1.json.seen"
  ])
  for (const { parentPath, name } of files) expect(fs.statSync(join(parentPath, name)).mode & 0o777).toBe(0o600)
  expect(fs.statSync(dirname(path)).mode & 0o777).toBe(0o755 & ~process.umask())
})

it("refuses a hollow, corrupt or oversized state file, and leaves it as it is", async () => {
  const { path, fail, open, issue, receive } = world()
  await receive(await issue())
  const good = text(path)
  const changed = (members: object) => JSON.stringify({ ...JSON.parse(good), ...members })
  const damaged = [
    ...["", "{}", "null", "[]", good.slice(0, -1), `${good}{}`, good.replace("{", '{"state":"blocked",')],
    ...Object.keys(JSON.parse(good)).map((name) => changed({ [name]: undefined })),
    ...[
      { state: "BLOCKED" },
      { State: "blocked" },
      { block_reason: "why" },
      { worker_session: "" },
      { last_seq: 0 },
      { last_seq: 1e20 },
      { lease_generation: -1 },
      { seen_nonces: { n: false } },
      { scope: {} },
      { scope: { exclusive: true, packages: ["a"] } }
    ].map(changed),
    good.replace('"a"', '"\xff"'),
    good.padEnd(maxFileBytes + 1)
  ]
  for (const content of damaged) {
    fs.writeFileSync(path, content, "latin1")
    const refusal = { reason: "NotControl", message: expect.stringContaining(path) }
    expect(await fail(open()), content.slice(0, 500)).toMatchObject(refusal)
    expect(fs.readFileSync(path, "latin1") === content).toBe(true)
  }
})

it("refuses a name whose path is another session's, and a generation that is not the file's", async () => {
  const { path, run, fail, open } = world()
  await run(open())
  const message = expect.stringContaining("can share a file")
  expect(await fail(open({ ...key, workerSession: "w/1" }))).toMatchObject({ reason: "WorkerMismatch", message })
  expect(await fail(open({ ...key, task: "t 1" }))).toMatchObject({ reason: "TaskMismatch", message })
  fs.writeFileSync(path, text(path).replace('"lease_generation": 1', '"lease_generation": 0'))
  expect(await fail(open())).toMatchObject({ reason: "StaleGeneration" })
})

it("never resets, wraps or shares a sequence", async () => {
  const { counters, fail, issuing, issue } = world()
  await issue()
  const at = (sequence: unknown) => `{"w_1\\u0000t_1":${sequence}}`
  for (const content of [
    "",
    "null",
    "[]",
    '{"task":1}',
    at(null),
    at(-1),
    at(1.5),
    at(2n ** 64n),
    at(2n ** 64n - 1n)
  ]) {
    fs.writeFileSync(counters, content)
    const reason = content === at(2n ** 64n - 1n) ? "Conflict" : "NotControl"
    expect(await fail(issuing()), content).toMatchObject({ reason })
    expect(text(counters)).toBe(content)
  }
  fs.writeFileSync(counters, "{}")
  const first = await issue()
  expect(first.sequence).toBe(1n)
  const withNul = Effect.flatMap(IssuerStore, (store) =>
    store.issue({ ...key, task: "a\0b" }, () => Either.right(first))
  )
  expect(await fail(withNul)).toMatchObject({ message: expect.stringContaining("NUL") })
})

describe("the sidecar", () => {
  it("outlasts a rewrite by Go, and is not needed to refuse a replay", async () => {
    const { path, run, fail, open, issue, receive } = world()
    const [ours, theirs, stale] = [await issue(), await issue(), await issue({ leaseGeneration: 0 })]
    expect([await receive(ours), await receive(stale)]).toEqual(["applied", "blocked StaleGeneration"])
    await run(clearSessionBlock(key))
    applyAsGo(path, [theirs])
    expect(await receive(theirs)).toBe("duplicate")
    expect(await receive(reworded(ours))).toBe("rejected DuplicateID")
    expect(await receive(stale)).toBe("rejected StaleGeneration")

    fs.writeFileSync(`${path}.seen`, "{}")
    expect(await fail(open())).toMatchObject({ reason: "NotControl", message: expect.stringContaining(".seen") })
    fs.rmSync(`${path}.seen`)
    expect([await receive(ours), await receive(stale)]).toEqual(["duplicate", "blocked StaleGeneration"])
  })

  it("counts after a crash only if the state file was replaced", async () => {
    const { path, run, issue, receive } = world()
    await receive(await issue())
    const stale = await issue({ leaseGeneration: 0 })
    const crashWhileBlocking = async (when: "before" | "after") => {
      const [state, sidecar] = [text(path), text(`${path}.seen`)]
      expect(await receive(stale)).toBe("blocked StaleGeneration")
      fs.renameSync(`${path}.seen`, `${path}.next`)
      fs.writeFileSync(`${path}.seen`, sidecar)
      if (when === "before") fs.writeFileSync(path, state)
    }
    await crashWhileBlocking("before")
    await crashWhileBlocking("after")
    await run(clearSessionBlock(key))
    expect(await receive(stale)).toBe("rejected StaleGeneration")
  })

  it("is ignored once Go has started the session afresh", async () => {
    const { path, run, open, issue, receive } = world()
    await run(open())
    const [afresh, stale] = [text(path), await issue({ leaseGeneration: 0 })]
    await receive(await issue())
    await receive(stale)
    fs.writeFileSync(path, afresh)
    expect(await receive(stale)).toBe("blocked StaleGeneration")
  })

  it("lets a file above the cap load, and then forgets the oldest, never the last applied", async () => {
    const { path, run, open, issue, receive } = world()
    await run(open())
    const last = await issue({ id: "a", sequence: 5000 })
    const older = Array.from({ length: 2 * remembered }, (_, at) => ({ id: `b${at}`, nonce: `${at}`, sequence: 1n }))
    applyAsGo(path, [last, ...older, last])
    for (const id of ["0", "1"]) expect(await receive(await issue({ id }))).toBe("applied")
    const ids = Object.keys(JSON.parse(text(path)).seen_ids)
    expect(ids).toHaveLength(remembered)
    expect(ids).toEqual(expect.arrayContaining(["a", "0", "1"]))
  })
})

// macOS does not ship the flock command.
describe.runIf(process.platform === "linux")("the flock command", () => {
  it("cannot take either lock while a store decides", async () => {
    const { path, counters, run, open, issue } = world()
    await run(open())
    const envelope = await issue()
    const command = (file: string) => spawnSync("flock", ["--nonblock", `${file}.lock`, "true"]).status
    const during: Array<number | null> = []
    await run(
      SessionStore.pipe(
        Effect.flatMap((s) => s.transact(key, () => Either.right({ result: during.push(command(path)) })))
      )
    )
    await run(
      IssuerStore.pipe(
        Effect.flatMap((s) => s.issue(key, () => (during.push(command(counters)), Either.right(envelope))))
      )
    )
    expect([during, command(path), command(counters)]).toEqual([[1, 1], 0, 0])
  })

  it("holds off both stores for as long as Go would wait, and no file is created meanwhile", async () => {
    const { path, counters, run, fail, open, issuing } = world()
    fs.mkdirSync(dirname(path), { recursive: true })
    const stores = [
      { file: path, work: Effect.asVoid(open()), every: 5, upTo: 15_000 },
      { file: counters, work: Effect.asVoid(issuing()), every: 10, upTo: 5000 }
    ]
    for (const { file, work, every, upTo } of stores) {
      const holder = spawn("flock", [`${file}.lock`, "sh", "-c", "echo held; cat"])
      onTestFinished(() => void holder.stdin.end())
      await once(holder.stdout, "data")

      // Each pause counts as a second, and takes no time.
      const pauses: Array<number> = []
      const now = () => 1000 * (1 + pauses.length)
      const hurried = Object.assign(Clock.make(), {
        unsafeCurrentTimeMillis: now,
        currentTimeMillis: Effect.sync(now),
        sleep: (pause: Duration.Duration) => Effect.sync(() => void pauses.push(Duration.toMillis(pause)))
      })
      expect(await fail(Effect.withClock(work, hurried))).toMatchObject({ reason: "Conflict" })
      expect(pauses).toEqual(Array(upTo / 1000).fill(every))
      expect(fs.existsSync(file)).toBe(false)

      const waiting = run(work)
      holder.stdin.end()
      await waiting
      expect(fs.existsSync(file)).toBe(true)
    }
  })
})

it.each(["state", "counters"])(
  "reads a damaged %s file or refuses it, and leaves a refused one alone",
  async (which) => {
    const { path, counters, run, open, issuing, issue, receive } = world()
    await receive(await issue())
    const [file, use] = which === "state" ? [path, open()] : [counters, issuing()]
    const tags = new Set()
    for (const bytes of mutantJson(JSON.parse(text(file)), 90)) {
      fs.writeFileSync(file, bytes)
      const answer = await run(Effect.either(use))
      if (Either.isRight(answer)) continue
      tags.add(answer.left._tag)
      expect(fs.readFileSync(file)).toEqual(bytes)
    }
    expect([...tags]).toEqual(["EnvelopeError"])
  }
)
