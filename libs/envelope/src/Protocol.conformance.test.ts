import { conformanceFiles, conformanceJsonLines } from "@countersign/testing/conformance"
import { describe, expect, it } from "@effect/vitest"
import {
  canonical,
  EnvelopeSession,
  memoryStores,
  parseUntrusted,
  type Scope,
  serialize,
  sign,
  verify
} from "countersign/envelope"
import { Duration, Effect, Either, TestClock } from "effect"

const casesOf = <Case>(prefix: string): ReadonlyArray<Case> => {
  const files = conformanceFiles("envelope").filter((name) => name.startsWith(prefix) && name.endsWith(".jsonl"))
  if (files.length === 0) throw new Error(`There is no envelope/${prefix}*.jsonl.`)
  return files.flatMap((name) => conformanceJsonLines<Case>(`envelope/${name}`))
}

describe("signing", () => {
  type Case = Record<"name" | "secret" | "wire" | "canonical" | "sig", string>

  it.each(casesOf<Case>("signing"))("$name", ({ secret, wire, ...expected }) => {
    // The leading space takes the text past the fast path, to the full reader.
    for (const raw of [wire, Buffer.from(wire), ` ${wire}`]) {
      const { envelope } = Either.getOrThrow(parseUntrusted(raw))
      const { signature, ...unsigned } = envelope
      const signed = Either.getOrThrow(sign(secret, unsigned))
      expect(canonical(envelope)).toBe(expected.canonical)
      expect([signature, signed.signature]).toEqual([expected.sig, expected.sig])
      expect(serialize(signed)).toBe(wire)
      expect([verify(secret, envelope), verify(`${secret}x`, envelope)]).toEqual([true, false])
    }
  })
})

type Step = { expect: object } & (
  | { op: "receive"; now: number; wire: string }
  | { op: "rebind"; lease_generation: number | string }
  | { op: "clear_block" }
)

interface Scenario {
  name: string
  config: Record<"secret" | "worker_session" | "task", string> & {
    lease_generation: number | string
    policy_authority?: string
    max_clock_skew_s?: number
    allowed_issuer_roles?: Array<string>
    expected_issuer_session?: string
  }
  steps: Array<Step>
}

const onWire = (scope: Scope | null) =>
  scope && {
    ...(scope.packageAllowlist.length > 0 && { package_allowlist: scope.packageAllowlist }),
    exclusive: scope.exclusive,
    ...(scope.note !== "" && { note: scope.note })
  }

const take = Effect.fnUntraced(function* (session: EnvelopeSession["Type"], step: Step) {
  if (step.op === "clear_block") return { state: (yield* session.clearBlock).state }
  if (step.op === "rebind") {
    const rebound = yield* Effect.either(session.rebind(BigInt(step.lease_generation)))
    return { error: Either.isLeft(rebound) ? rebound.left.reason : null, state: (yield* session.state).state }
  }
  yield* TestClock.setTime(step.now * 1000)
  const decision = yield* session.receiveJson(step.wire)
  const { state, lastSequence, scope } = yield* session.state
  expect(decision).toMatchObject({ state, lastSequence, scope })
  const { status, trust, error } = decision
  return { status, trust, error: error?.reason ?? null, state, last_seq: `${lastSequence}`, scope: onWire(scope) }
})

describe("sessions", () => {
  for (const { name, config, steps } of casesOf<Scenario>("sessions")) {
    it.effect(name, () =>
      Effect.gen(function* () {
        const session = yield* EnvelopeSession.make({
          secrets: config.secret,
          workerSession: config.worker_session,
          task: config.task,
          leaseGeneration: BigInt(config.lease_generation),
          policyAuthority: config.policy_authority,
          maxClockSkew: config.max_clock_skew_s === undefined ? undefined : Duration.seconds(config.max_clock_skew_s),
          allowedIssuerRoles: config.allowed_issuer_roles,
          expectedIssuerSession: config.expected_issuer_session
        })
        for (const [at, step] of steps.entries()) expect(yield* take(session, step), `step ${at}`).toEqual(step.expect)
      }).pipe(Effect.provide(memoryStores))
    )
  }
})
