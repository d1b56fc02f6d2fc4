// Decides recorded calls again, in order, each as if the rules had decided those before it. No I/O.
import type { Timestamp } from "@countersign/model"
import { type Circumstances, type Finding, type Rule, type RuleSet, type Verdict, verdictOf } from "@countersign/rules"
import { BigDecimal } from "effect"
import { factsOfRecord, inputOf, ownerOf, type RecordedCall } from "./RecordedCall.js"
import { makeWindows } from "./Windows.js"

export interface Decided {
  readonly findings: ReadonlyArray<Finding>
  readonly verdict: Verdict
  /** Before this call. */
  readonly used: Circumstances["used"]
}

export interface Simulation {
  /** Gives nothing for the run of a held call, or for a call whose contents are gone. Both still count for limits. */
  readonly decide: (call: RecordedCall, undoneAt?: Timestamp) => Decided | undefined
  /** For a call from before the period: it counts if it really ran. */
  readonly recall: (call: RecordedCall, undoneAt?: Timestamp) => void
}

type GiveBack = () => void

const zero = BigDecimal.fromBigInt(0n)
const sweepEvery = 10_000

export const makeSimulation = (ruleSet: RuleSet): Simulation => {
  const windows = makeWindows()
  /** By request: the calls that were held and would now have run at once, so that their runs do not count again. */
  const ranEarly = new Map<string | null, Readonly<{ giveBack: GiveBack; expiresAt: Timestamp }>>()
  /** The latest first. */
  const due: Array<Readonly<{ at: Timestamp; giveBack: GiveBack }>> = []
  let calls = 0

  const advanceTo = ({ entry: { occurredAt } }: RecordedCall): number => {
    const now = Date.parse(occurredAt)
    for (let next = due.at(-1); next && next.at <= occurredAt; next = due.at(-1)) due.pop()?.giveBack()
    if (++calls % sweepEvery === 0) {
      windows.sweep(now)
      for (const [id, { expiresAt }] of ranEarly) if (expiresAt < occurredAt) ranEarly.delete(id)
    }
    return now
  }

  const spend = (findings: ReadonlyArray<Finding>, now: number): GiveBack | undefined => {
    const uses = findings.flatMap((finding) => (finding.use ? windows.spend(finding, now) : []))
    return uses.length === 0 ? undefined : () => uses.forEach((giveBack) => giveBack())
  }

  const schedule = (giveBack: GiveBack | undefined, at: Timestamp | undefined): void => {
    if (giveBack && at) due.splice(due.findLastIndex((other) => other.at > at) + 1, 0, { at, giveBack })
  }

  const recall: Simulation["recall"] = (call, undoneAt) => {
    const now = advanceTo(call)
    if (call.ran) schedule(spend(ruleSet.evaluate(factsOfRecord(call)), now), undoneAt)
  }

  const decide: Simulation["decide"] = (call, undoneAt) => {
    const { was, entry, action, expiresAt } = call
    const early = was === "run" ? ranEarly.get(entry.approvalId) : undefined
    if (early) {
      ranEarly.delete(entry.approvalId)
      return void schedule(early.giveBack, undoneAt)
    }
    if (inputOf(call) === undefined) return void recall(call, undoneAt)

    const now = advanceTo(call)
    const findings = ruleSet.evaluate(factsOfRecord(call))
    const totals = new Map(findings.flatMap((it) => (it.use ? [[it, windows.used(it, now)] as const] : [])))
    const used: Decided["used"] = (finding) => totals.get(finding) ?? zero
    const verdict = verdictOf(findings, { action, owner: ownerOf(call), used })
    // No one can say whether a call that is held only now would have been approved, so it uses nothing.
    const runs = call.ran && was !== "allow" ? verdict.then !== "deny" : verdict.then === "allow"
    const giveBack = runs ? spend(findings, now) : undefined
    if (giveBack && expiresAt) ranEarly.set(entry.approvalId, { giveBack, expiresAt })
    else schedule(giveBack, undoneAt)
    return was === "run" ? undefined : { findings, verdict, used }
  }

  return { decide, recall }
}

/** How far before `time` the calls lie that limits may still count then. */
export const windowBefore = (time: Timestamp, rules: ReadonlyArray<Rule>): Timestamp =>
  new Date(Date.parse(time) - Math.max(0, ...rules.map(({ limit }) => limit?.withinMillis ?? 0))).toISOString()
