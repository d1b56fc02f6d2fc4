import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { conformanceFiles, conformanceJsonLines, conformanceText } from "@countersign/testing/conformance"
import { Effect, Either, TestClock, TestContext } from "effect"
import { afterAll, expect, it } from "vitest"
import { EnvelopeIssuer, EnvelopeSession, fileStores, sessionStatePath } from "../public.js"
import { decodeCounters, decodeState, encodeCounters, encodeState } from "./Format.js"
import { issuerStorePath } from "./Paths.js"

interface Scenario {
  readonly file: string
  readonly config: Record<"secret" | "worker_session" | "task", string> & {
    lease_generation: number
    expected_issuer_session?: string
  }
  readonly steps: ReadonlyArray<
    { op: "receive"; now: number; wire: string } | { op: "rebind"; lease_generation: number } | { op: "clear_block" }
  >
}

const scratch = mkdtempSync(join(tmpdir(), "durable-"))
afterAll(() => rmSync(scratch, { recursive: true }))

const golden = (file: string) => conformanceText(`envelope/durable/${file}`)

it.each(conformanceJsonLines<Record<"root" | "worker" | "task" | "path", string>>("envelope/durable/paths.jsonl"))(
  "keeps a session at $path",
  ({ root, worker, task, path }) => expect(sessionStatePath(root, { workerSession: worker, task })).toBe(path)
)

it.each(conformanceFiles("envelope/durable").filter((file) => file.endsWith(".json")))("round-trips %s", (file) => {
  const bytes = Buffer.from(golden(file))
  const written = file.startsWith("issuer-")
    ? Either.map(decodeCounters(bytes), encodeCounters)
    : Either.map(decodeState(bytes), encodeState)
  expect(written).toEqual(Either.right(golden(file)))
})

// The protocol leaves the wording of a block's reason to each implementation.
const withoutWording = (text: string) => text.replace(/^( {2}"block_reason": )".+",$/m, "$1")

it.each(conformanceJsonLines<Scenario>("envelope/durable/index.jsonl"))("writes $file", async (scenario) => {
  const { config, file } = scenario
  const root = join(scratch, file)
  const key = { workerSession: config.worker_session, task: config.task }
  await Effect.gen(function* () {
    const session = yield* EnvelopeSession.make({
      ...key,
      secrets: config.secret,
      leaseGeneration: config.lease_generation,
      expectedIssuerSession: config.expected_issuer_session
    })
    for (const step of scenario.steps) {
      if (step.op === "receive")
        yield* Effect.zipRight(TestClock.setTime(step.now * 1000), session.receiveJson(step.wire))
      else yield* step.op === "rebind" ? session.rebind(step.lease_generation) : session.clearBlock
    }
  }).pipe(Effect.provide([fileStores(root), TestContext.TestContext]), Effect.runPromise)
  expect(withoutWording(readFileSync(sessionStatePath(root, key), "utf8"))).toBe(withoutWording(golden(file)))
})

it("writes issuer-seq.json", async () => {
  const counters = Object.entries<number>(JSON.parse(golden("issuer-seq.json"))).reverse()
  await Effect.gen(function* () {
    const issuer = yield* EnvelopeIssuer.make({ secret: "secret", role: "coordinator", session: "desk" })
    for (const [name, count] of counters) {
      const [targetWorkerSession, targetTask] = name.split("\0") as [string, string]
      const issue = issuer.issue({ targetWorkerSession, targetTask, leaseGeneration: 1, body: "Stop." })
      yield* Effect.replicateEffect(issue, count)
    }
  }).pipe(Effect.provide(fileStores(scratch)), Effect.runPromise)
  expect(readFileSync(issuerStorePath(scratch), "utf8")).toBe(golden("issuer-seq.json"))
})
