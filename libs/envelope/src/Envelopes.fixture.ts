import { createHmac } from "node:crypto"
import { it } from "@effect/vitest"
import { Effect, Either, TestClock } from "effect"
import type { YieldWrap } from "effect/Utils"
import type { Decision } from "./Decision.js"
import type { Envelope } from "./Envelope.js"
import { EnvelopeSession, type SessionConfig } from "./EnvelopeSession.js"
import { memoryStores } from "./MemoryStores.js"
import type { Scope } from "./Scope.js"
import { canonical } from "./Signature.js"
import type { IssuerStore, SessionStore } from "./Stores.js"
import type { Unsigned } from "./Validate.js"

export const secret = "a secret for tests"
export const now = 2_000_000_000n
export const key = { workerSession: "worker-1", task: "task-1" }

export const only = (...packageAllowlist: Array<string>): Scope => ({ packageAllowlist, exclusive: true, note: "" })

/** Signed as a peer that validates nothing would sign it. */
export const envelope = (sequence: number | bigint, changes: Partial<Unsigned> = {}, signer = secret): Envelope => {
  const unsigned: Unsigned = {
    version: "1",
    id: `id-${sequence}`,
    kind: "scope.correction",
    sequence: BigInt(sequence),
    nonce: `nonce-${sequence}`,
    issuerRole: "coordinator",
    issuerSession: "desk",
    policyAuthority: "herd.control.v1",
    targetTask: key.task,
    leaseGeneration: 3n,
    targetWorkerSession: key.workerSession,
    issuedAt: now,
    expiresAt: now + 900n,
    body: "Keep to billing.",
    scope: only("billing"),
    ...changes
  }
  return { ...unsigned, signature: `sha256=${createHmac("sha256", signer).update(canonical(unsigned)).digest("hex")}` }
}

export const open = (config: Partial<SessionConfig> = {}) =>
  EnvelopeSession.make({ secrets: secret, ...key, leaseGeneration: 3, ...config })

export const outcome = ({ status, error }: Decision) => (error ? `${status} ${error.reason}` : status)

export const reasonOf = (result: Either.Either<unknown, { reason: string }>) =>
  Either.isLeft(result) ? result.left.reason : "accepted"

export const failure = <R>(effect: Effect.Effect<unknown, { reason: string }, R>) =>
  Effect.map(Effect.either(effect), reasonOf)

type Step = Effect.Effect<unknown, unknown, SessionStore | IssuerStore>

/** A test on fresh memory stores, with the clock at `now`. */
export const scenario = (name: string, body: () => Generator<YieldWrap<Step>, void, never>) =>
  it.effect(name, () =>
    TestClock.setTime(Number(now) * 1000).pipe(Effect.andThen(Effect.gen(body)), Effect.provide(memoryStores))
  )
