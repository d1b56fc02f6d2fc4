// Go's two file formats. A decoder's failure is a sentence that quotes nothing from the file.
import { Either, Predicate } from "effect"
import { maxInt64, maxUint64 } from "../Defaults.js"
import type { Scope } from "../Scope.js"
import type { SessionState } from "../SessionState.js"
import { isObject, quote, readJson, type StrictJson, type StrictObject } from "../StrictJson.js"
import { readScope } from "../Wire.js"

type Decoded<A> = Either.Either<A, string>

const block = (open: string, lines: ReadonlyArray<string>, close: string): string =>
  lines.length === 0 ? open + close : `${open}\n  ${lines.join(",\n").replaceAll("\n", "\n  ")}\n${close}`

/** Leaves out the members that are false. */
const record = (members: Readonly<Record<string, string | false>>): string =>
  block(
    "{",
    Object.entries(members).flatMap(([name, json]) => (json === false ? [] : `"${name}": ${json}`)),
    "}"
  )

// JavaScript's own order, by UTF-16 unit, puts an emoji before U+FF5E.
const map = (keys: Iterable<string>, valueOf: (key: string) => unknown): string =>
  block(
    "{",
    Array.from(keys, (key) => ({ key, bytes: Buffer.from(key) }))
      .sort((a, b) => Buffer.compare(a.bytes, b.bytes))
      .map(({ key }) => `${quote(key)}: ${valueOf(key)}`),
    "}"
  )

const encodeScope = ({ packageAllowlist, exclusive, note }: Scope): string =>
  record({
    package_allowlist: packageAllowlist.length > 0 && block("[", packageAllowlist.map(quote), "]"),
    exclusive: String(exclusive),
    note: note !== "" && quote(note)
  })

export const encodeState = (state: SessionState): string =>
  record({
    worker_session: quote(state.workerSession),
    task: quote(state.task),
    lease_generation: String(state.leaseGeneration),
    last_seq: String(state.lastSequence),
    last_applied_id: quote(state.lastAppliedId),
    state: quote(state.blockReason === null ? "active" : "blocked"),
    block_reason: !!state.blockReason && quote(state.blockReason),
    seen_ids: state.seenIds.size > 0 && map(state.seenIds.keys(), () => true),
    seen_nonces: state.seenNonces.size > 0 && map(state.seenNonces, () => true),
    scope: state.scope !== null && encodeScope(state.scope),
    expected_issuer_session: !!state.expectedIssuerSession && quote(state.expectedIssuerSession)
  })

export const encodeCounters = (counters: ReadonlyMap<string, bigint>): string =>
  map(counters.keys(), (key) => counters.get(key))

const object = (bytes: Uint8Array): Decoded<StrictObject> =>
  Either.flatMap(
    Either.mapLeft(readJson(bytes), ({ message }) => message),
    (json) => (isObject(json) ? Either.right(json) : Either.left("It is not a JSON object."))
  )

const isCounter = (json: StrictJson | undefined, max: bigint): json is bigint =>
  typeof json === "bigint" && json >= 0n && json <= max

export const decodeCounters = (bytes: Uint8Array): Decoded<Map<string, bigint>> =>
  Either.gen(function* () {
    const counters = new Map<string, bigint>()
    for (const [key, value] of yield* object(bytes)) {
      if (!key.includes("\0")) return yield* Either.left("A key is not a worker and a task.")
      if (!isCounter(value, maxUint64)) return yield* Either.left("A sequence is not an unsigned 64-bit integer.")
      counters.set(key, value)
    }
    return counters
  })

const scopeMembers = ["package_allowlist", "exclusive", "note"]

export const decodeState = (bytes: Uint8Array): Decoded<SessionState> =>
  Either.gen(function* () {
    const unread = new Map(yield* object(bytes))
    const take = <A extends StrictJson>(name: string, is: (json: StrictJson) => json is A, absent?: A): Decoded<A> => {
      const json = unread.get(name) ?? absent
      unread.delete(name)
      return json !== undefined && is(json) ? Either.right(json) : Either.left(`Its ${name} is missing or malformed.`)
    }
    const isText = (json: StrictJson) => typeof json === "string"
    const isName = (json: StrictJson): json is string => isText(json) && json !== ""
    const isSet = (json: StrictJson): json is StrictObject =>
      isObject(json) && [...json.values()].every((value) => value === true)
    // The wire's reader would take a hollow or misspelt scope for one that limits nothing.
    const isScope = (json: StrictJson): json is StrictObject | null =>
      json === null ||
      (isObject(json) &&
        Predicate.isBoolean(json.get("exclusive")) &&
        [...json.keys()].every((key) => scopeMembers.includes(key)))

    const workerSession = yield* take("worker_session", isName)
    const task = yield* take("task", isName)
    const leaseGeneration = yield* take("lease_generation", (json) => isCounter(json, maxInt64))
    const lastSequence = yield* take("last_seq", (json) => isCounter(json, maxUint64))
    const lastAppliedId = yield* take("last_applied_id", isText)
    const word = yield* take("state", (json) => json === "active" || json === "blocked")
    const blockReason = yield* take("block_reason", isText, "")
    const ids = yield* take("seen_ids", isSet, new Map())
    const nonces = yield* take("seen_nonces", isSet, new Map())
    const scope = yield* Either.mapLeft(readScope(yield* take("scope", isScope, null)), ({ message }) => message)
    const expectedIssuerSession = yield* take("expected_issuer_session", isText, "")

    // Writing the file back would drop such a member, whatever it protects.
    if (unread.size > 0) return yield* Either.left("It has a member that the protocol does not define.")
    if (word === "active" && blockReason !== "") return yield* Either.left("It is active, yet has a block_reason.")
    const consistent =
      lastSequence === 0n
        ? lastAppliedId === "" && ids.size === 0 && nonces.size === 0 && scope === null
        : ids.has(lastAppliedId) && nonces.size > 0 && scope !== null
    if (!consistent) return yield* Either.left("Its last_seq, last_applied_id, seen sets and scope do not agree.")
    return {
      workerSession,
      task,
      leaseGeneration,
      expectedIssuerSession: expectedIssuerSession || null,
      lastSequence,
      lastAppliedId,
      blockReason: word === "blocked" ? blockReason : null,
      scope,
      seenIds: new Map(Array.from(ids.keys(), (id) => [id, null])),
      seenNonces: new Set(nonces.keys()),
      blockers: new Set<string>()
    }
  })
