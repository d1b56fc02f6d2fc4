import { spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import {
  type Envelope,
  EnvelopeError,
  evolve,
  fileStores,
  fresh,
  IssuerStore,
  memoryStores,
  type SessionEvent,
  type SessionKey,
  SessionStore
} from "@countersign/envelope"
import { bundled, describeOnServer, scratchFolder, serverDatabase, start, user } from "@countersign/testing"
import { Effect, Either, type Layer } from "effect"
import { describe, expect, it, onTestFinished } from "vitest"
import { EnvelopeLedger } from "./index.js"

const key = { workerSession: "w1", task: "t1" }
const refusal = new EnvelopeError({ reason: "Conflict", message: "No." })
const upTo = (count: number) => Array.from({ length: count }, (_, at) => at + 1)

const envelope = (sequence: bigint, more: Partial<Envelope> = {}): Envelope => ({
  version: "1",
  id: `id-${sequence}`,
  kind: "scope.correction",
  sequence,
  nonce: `nonce-${sequence}`,
  issuerRole: "coordinator",
  issuerSession: "desk",
  policyAuthority: "herd.control.v1",
  targetTask: key.task,
  leaseGeneration: 1n,
  targetWorkerSession: key.workerSession,
  issuedAt: 1n,
  expiresAt: 2n,
  body: "Stop.",
  scope: null,
  signature: `sha256=${"0".repeat(64)}`,
  ...more
})

const opened: SessionEvent = { _tag: "Opened", leaseGeneration: 1n, expectedIssuerSession: null }
const applied = (sequence: bigint, more?: Partial<Envelope>): SessionEvent => ({
  _tag: "Applied",
  envelope: envelope(sequence, more),
  digest: `digest-${sequence}`
})

const keep = (event: SessionEvent, of: SessionKey = key) =>
  Effect.flatMap(SessionStore, (store) => store.transact(of, () => Either.right({ result: undefined, event })))
const stateOf = (of: SessionKey = key) =>
  Effect.flatMap(SessionStore, (store) =>
    store.transact(of, (state) => Either.right({ result: structuredClone(state) }))
  )
const issue = (next = (last: bigint) => last + 1n, of: SessionKey = key) =>
  Effect.flatMap(IssuerStore, (store) => store.issue(of, (last) => Either.right(envelope(next(last))))).pipe(
    Effect.map(({ sequence }) => sequence)
  )

const stores: Record<string, () => Promise<Layer.Layer<SessionStore | IssuerStore, unknown>>> = {
  memory: async () => memoryStores,
  files: async () => fileStores(scratchFolder()),
  Postgres: async () => (await (await start()).run(EnvelopeLedger)).stores(user())
}

describe.each(Object.entries(stores))("the stores in %s", (_, make) => {
  const run = async (test: Effect.Effect<void, unknown, SessionStore | IssuerStore>) =>
    Effect.runPromise(Effect.provide(test, await make()))

  it("give back what each event made of a session, exactly and in order, and keep sessions apart", () =>
    run(
      Effect.gen(function* () {
        const scope = { packageAllowlist: ["b", "a"], exclusive: true, note: "<wait>\n\u2028🧵" }
        const history: Array<SessionEvent> = [
          opened,
          { _tag: "Pinned", expectedIssuerSession: "desk" },
          applied(1n, { id: "z", nonce: "z", scope }),
          { _tag: "Blocked", blockReason: "first", digest: "z" },
          { _tag: "Cleared" },
          applied(2n, { id: "__proto__", nonce: "10" }),
          { _tag: "Blocked", blockReason: "second", digest: "a" },
          { _tag: "Rebound", leaseGeneration: 2n ** 63n - 1n },
          applied(2n ** 64n - 1n, { scope: { packageAllowlist: [], exclusive: false, note: "" } })
        ]
        expect(yield* stateOf()).toBeUndefined()
        const expected = fresh(key)
        for (const event of history) {
          yield* keep(event)
          const state = (yield* stateOf())!
          expect(state).toEqual(evolve(expected, event))
          for (const seen of ["seenIds", "seenNonces", "blockers"] as const) {
            expect([...state[seen]]).toEqual([...expected[seen]])
          }
        }
        expect(yield* stateOf({ ...key, task: "t2" })).toBeUndefined()
        expect(yield* stateOf({ ...key, workerSession: "w2" })).toBeUndefined()
      })
    ))

  it("count for each worker and task, never back, and change nothing on a refusal", () =>
    run(
      Effect.gen(function* () {
        expect(yield* Effect.flip((yield* SessionStore).transact(key, () => Either.left(refusal)))).toEqual(refusal)
        expect(yield* Effect.flip((yield* IssuerStore).issue(key, () => Either.left(refusal)))).toEqual(refusal)
        expect(yield* stateOf()).toBeUndefined()
        const big = 2n ** 64n - 2n
        const sequences = yield* Effect.all([
          issue(),
          issue(undefined, { ...key, task: "t2" }),
          issue(undefined, { ...key, workerSession: "w2" }),
          issue(() => big),
          issue(() => 5n),
          issue()
        ])
        expect(sequences).toEqual([1n, 1n, 1n, big, 5n, big + 1n])
      })
    ))

  it("let no writer come between a read and its write", () =>
    run(
      Effect.gen(function* () {
        yield* keep(opened)
        const applyNext = (yield* SessionStore).transact(key, (state) =>
          Either.right({ result: state!.lastSequence + 1n, event: applied(state!.lastSequence + 1n) })
        )
        for (const step of [applyNext, issue()]) {
          const sequences = yield* Effect.replicateEffect(step, 8, { concurrency: "unbounded" })
          expect(sequences.map(Number).sort()).toEqual(upTo(8))
        }
      })
    ))
})

const race = async (place: string) => {
  const [racers, each] = [3, 6]
  const fixture = bundled(new URL("racer.fixture.ts", import.meta.url))
  const processes = upTo(racers).map(() => {
    const child = spawn(process.execPath, [fixture, place], { stdio: ["pipe", "pipe", "inherit"] })
    onTestFinished(() => void child.kill("SIGKILL"))
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
    return { child, exit: once(child, "exit"), answer: async () => JSON.parse((await lines.next()).value) }
  })
  const everyone = async (request: number | string): Promise<Array<string>> => {
    for (const { child } of processes) child.stdin.write(`${JSON.stringify(request)}\n`)
    return (await Promise.all(processes.map(({ answer }) => answer()))).flat()
  }
  // Each is ready once it has answered.
  await everyone(0)

  const sequenceOf = (wire: string): number => JSON.parse(wire).seq
  const wires = (await everyone(each)).sort((a, b) => sequenceOf(a) - sequenceOf(b))
  expect.soft(wires.map(sequenceOf)).toEqual(upTo(racers * each))
  for (const wire of wires) expect((await everyone(wire)).sort()).toEqual(["applied", "duplicate", "duplicate"])

  for (const { child } of processes) child.stdin.end()
  for (const { exit } of processes) expect(await exit).toEqual([0, null])
}

const racing = "never repeat a sequence or apply an envelope twice"
describe("processes racing on files", () => void it(racing, () => race(scratchFolder())))
describeOnServer("processes racing on Postgres", () => void it(racing, async () => race(await serverDatabase())))
