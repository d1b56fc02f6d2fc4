// What the rules find in a call, as part of preparing it. No I/O.
import { createHmac } from "node:crypto"
import {
  type Actor,
  canonicalJson,
  derivedId,
  inert,
  type Json,
  limits,
  type Principal,
  type SelectedAction
} from "@countersign/model"
import { maskSecrets } from "@countersign/payloads"
import type { Facts, Finding, Rule, RuleSet, Template } from "@countersign/rules"
import type { Counter } from "./Limits.js"

/** The rules that a process applies. */
export interface Rules {
  readonly set: RuleSet
  /** The ledger's key for what limits count by. It is there if a limit counts by contents. */
  readonly key: Buffer | undefined
}

export interface Ruling {
  readonly version: string
  /** Of the rules whose condition is not plainly false, and the allows that cover too little of a line. */
  readonly findings: ReadonlyArray<Finding>
  readonly counters: ReadonlyArray<Counter>
}

export const factsOf = (
  actor: Pick<Actor, "principalType" | "principalId" | "principalSubtype" | "actorType" | "organizationId">,
  delegators: ReadonlyArray<Principal>,
  { name, version, kind, risk, tool }: Facts["action"],
  { targetType, targetId }: Readonly<Record<"targetType" | "targetId", string>>,
  input: Json,
  now: Date
): Facts => ({
  input,
  action: { name, version, kind, risk, tool },
  target: { type: targetType, id: targetId },
  principal: {
    type: actor.principalType,
    id: actor.principalId,
    subtype: actor.principalSubtype,
    actorType: actor.actorType,
    delegators
  },
  organization: actor.organizationId,
  now
})

/** A total belongs to its rule's name, so it outlasts a change of the rule's `max`, window or expressions. */
export const counterOf = (
  { name, limit }: Rule,
  organizationId: string,
  per: string,
  key: Buffer | undefined
): Omit<Counter, "amount"> => {
  const parts = [organizationId, name, per]
  const keyed = limit?.perIsContents === true
  return {
    id: keyed
      ? createHmac("sha256", key as Buffer)
          .update(canonicalJson(parts))
          .digest("hex")
          .slice(0, 32)
      : derivedId(...parts),
    organizationId,
    rule: name,
    per: keyed ? null : inert(per).slice(0, limits.identifierBytes).toWellFormed(),
    withinMillis: limit?.withinMillis ?? 0
  }
}

export const rulingOf = ({ set, key }: Rules, facts: Facts): Ruling => {
  const findings = set
    .evaluate(facts)
    .filter(({ applies, failure, parts }) => applies || (failure ?? parts) !== undefined)
  const counters = findings.flatMap(({ rule, use }) =>
    use ? { amount: use.amount, ...counterOf(rule, facts.organization, use.per, key) } : []
  )
  return { version: set.version, findings, counters }
}

/** One inert line, made from the input without its secrets. Where it cannot be made, the call simply has none. */
export const summaryOf = (template: Template, action: SelectedAction, facts: Facts): string | undefined => {
  const text = template({ ...facts, input: maskSecrets(facts.input, action.secretFields) })
  if (!text) return undefined
  const line = inert(text.slice(0, limits.summaryBytes + 1))
  if (Buffer.byteLength(line) <= limits.summaryBytes) return line
  return `${line.slice(0, new TextEncoder().encodeInto(line, new Uint8Array(limits.summaryBytes - 3)).read)}…`
}
