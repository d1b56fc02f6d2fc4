// Judges a round by what clients were told and by what the sinks and the domain tables hold. It never reads the ledger.
import { isDeepStrictEqual } from "node:util"
import type { Entry } from "countersign"
import { Array } from "effect"
import type { Command } from "./Commands.js"
import type { Parcel } from "./Outside.js"
import type { Told } from "./Parcels.js"
import { refundCents, sack } from "./Terms.js"

export interface Evidence {
  readonly commands: ReadonlyArray<Command>
  /** What remote callers were told, the effects that they had, and the commands whose success they reported. */
  readonly remote: Readonly<{ told: ReadonlyArray<Told>; sent: ReadonlyArray<Parcel>; reported: ReadonlySet<string> }>
  readonly acknowledged: ReadonlyArray<string>
  readonly sinks: Readonly<Record<"table" | "file" | "webhook", ReadonlyArray<Entry>>>
  /** The email of each person, the key of each note and letter, and how far each booking and invoice has moved. */
  readonly domain: Readonly<Record<"people" | "notes" | "letters", ReadonlyArray<string>>> &
    Readonly<Record<"revisions" | "refunded", Readonly<Record<string, number>>>>
}

export type Rule =
  | "lost"
  | "order"
  | "twice"
  | "unapproved"
  | "unrecorded"
  | "answer"
  | "limit"
  | "crash"
  | "audit"
  | "rerun"
  | "unclaimed"
  | "unreported"
  | "stuck"
  | "late"
  | "revoked"

export interface Violation {
  readonly rule: Rule
  readonly message: string
}

export type Report = (rule: Rule, message: string) => void

const tally = (keys: ReadonlyArray<string>): ((key: string) => number) => {
  const groups = Array.groupBy(keys, (key) => key)
  return (key) => groups[key]?.length ?? 0
}

const checkSinks = ({ sinks, commands, acknowledged }: Evidence, report: Report): void => {
  const told = [...acknowledged, ...commands.flatMap(({ entryIds }) => [...entryIds])]
  const known = new Map(Object.values(sinks).flatMap((entries) => entries.map((entry) => [entry.id, entry])))
  for (const [name, delivered] of Object.entries(sinks)) {
    const held = new Map(delivered.map((entry) => [entry.id, entry]))
    if (name !== "webhook" && held.size < delivered.length) report("twice", `The ${name} holds a repeat.`)
    for (const id of new Set([...told, ...known.keys()])) {
      if (!held.has(id) || !isDeepStrictEqual(held.get(id), known.get(id))) report("lost", `The ${name} lacks ${id}.`)
    }
    const places = [...held.values()].map(({ occurredAt, id }) => occurredAt + id)
    if (!isDeepStrictEqual(places, places.toSorted())) report("order", `The ${name} got entries out of order.`)
  }
}

const checkCommands = ({ commands, domain, sinks }: Evidence, report: Report): void => {
  const [people, letters] = [tally(domain.people), tally(domain.letters)]
  const byKey = Array.groupBy(sinks.table, ({ idempotencyKey }) => idempotencyKey ?? "")
  const byCause = Array.groupBy(sinks.table, ({ causationActionId }) => causationActionId ?? "")
  const byApproval = Array.groupBy(sinks.table, ({ approvalId }) => approvalId ?? "")

  for (const { key, kind, verdict, entryIds, refusals } of commands) {
    const say = (rule: Rule, what: string): void => report(rule, `The ${kind} ${key} ${what}.`)
    const entries = byKey[key] ?? []
    const results = entries.filter(({ status }) => status === "succeeded")
    const effects = {
      entry: results.length,
      person: people(key),
      price: (domain.revisions[key] ?? 1) - 1,
      "small refund": (domain.refunded[key] ?? 0) / refundCents.small,
      "large refund": (domain.refunded[key] ?? 0) / refundCents.large,
      letter: letters(key)
    }[kind]
    const held = kind === "price" || kind === "large refund"

    if (effects > 1) say("twice", `took effect ${effects} times`)
    if (entryIds.size > 1) say("twice", "was given two outcomes")
    if (entryIds.size > 0 && effects === 0) say("answer", "was acknowledged, and had no effect")
    const allowed =
      held && verdict === "deny"
        ? ["APPROVAL_DENIED"]
        : kind === "letter"
          ? ["OUTCOME_UNKNOWN", "AUTHORIZATION_DENIED"]
          : []
    for (const code of refusals) if (!allowed.includes(code)) say("answer", `ended in ${code}`)

    const approvedFirst = ({ approvalId, occurredAt }: Entry): boolean =>
      approvalId !== null &&
      !!byApproval[approvalId]?.some((each) => each.status === "approved" && each.occurredAt < occurredAt)
    if (held && effects > 0 && (verdict === "deny" || !results.every(approvedFirst)))
      say("unapproved", "ran unapproved")

    const unknown = entries.some(({ id }) =>
      byCause[id]?.some(({ actionName }) => actionName.endsWith("outcome_unknown"))
    )
    if (results.length !== effects && !(kind === "letter" && unknown && results.length === 0)) {
      say("unrecorded", `has ${effects} effects and ${results.length} results`)
    }
  }
}

const checkParcels = ({ remote: { told, sent, reported }, sinks }: Evidence, report: Report): void => {
  const claims = Array.groupBy(
    sinks.table.filter(({ event }) => event?._tag === "Started"),
    ({ idempotencyKey }) => idempotencyKey ?? ""
  )
  const byCause = Array.groupBy(sinks.table, ({ causationActionId }) => causationActionId ?? "")
  const effects = Array.groupBy(sent, ({ key }) => key)

  for (const [key, answers] of Object.entries(Array.groupBy(told, ({ key }) => key))) {
    const say = (rule: Rule, what: string): void => report(rule, `The parcel ${key} ${what}.`)
    // A command's id is its stream's, and from its second claim on it has that claim's number too.
    const outcomes = new Map(
      claims[key]?.map(({ id, stream }, at) => [
        `${stream?.split("/")[1]}${at > 0 ? `.${at + 1}` : ""}`,
        byCause[id]?.map(({ event }) => event?._tag) ?? []
      ])
    )
    const ran = effects[key]?.map(({ commandId }) => commandId) ?? []

    if (ran.length > 1) say("rerun", `was sent ${ran.length} times`)
    for (const commandId of ran) {
      const events = outcomes.get(commandId)
      if (events === undefined) say("unclaimed", "was sent without a claim")
      else if (events.includes("Failed") || !(events.includes("Succeeded") || events.includes("MarkedUnknown")))
        say("unrecorded", "was sent, and has neither succeeded nor an unknown outcome")
    }
    for (const [commandId, events] of outcomes) {
      if (events.includes("Succeeded") && !reported.has(commandId)) say("unreported", "succeeded without a report")
    }
    for (const answer of answers) {
      if ("code" in answer) {
        if (answer.code !== "OUTCOME_UNKNOWN") say("answer", `ended in ${answer.code}`)
      } else if (!ran.includes(answer.commandId)) say("answer", "was acknowledged, and had no effect")
      else if (!answer.isRecorded || !outcomes.get(answer.commandId)?.includes("Succeeded"))
        say("unrecorded", "was sent by a caller that lived, and has no result")
    }
  }
}

const checkLimits = ({ commands, domain, sinks }: Evidence, report: Report): void => {
  const [sent, claimed] = [new Set(domain.letters), new Set(sinks.table.map(({ idempotencyKey }) => idempotencyKey))]
  const sacks = Array.groupBy(
    commands.filter(({ kind }) => kind === "letter"),
    (letter) => String(letter.sack)
  )
  for (const [name, letters] of Object.entries(sacks)) {
    const count = (keys: ReadonlySet<unknown>): number => letters.filter(({ key }) => keys.has(key)).length
    const denied = letters.filter(({ refusals }) => refusals.has("AUTHORIZATION_DENIED"))
    if (count(sent) > sack.most) report("limit", `Sack ${name} got ${count(sent)} letters.`)
    if (denied.length > 0 && count(claimed) !== sack.most)
      report("limit", `Sack ${name} was closed at ${count(claimed)} letters.`)
    for (const { key } of denied) if (sent.has(key)) report("limit", `The letter ${key} was denied, and was sent.`)
  }

  const totals = sinks.table.map(({ event }) => Object(event?.totals)).findLast(({ rule }) => rule === "refunds")
  const [counted, refunded] = [Number(totals?.used ?? 0), Object.values(domain.refunded).reduce((a, b) => a + b, 0)]
  if (counted !== refunded) report("limit", `Refunds of ${refunded} were counted as ${counted}.`)
}

const checkNotes = ({ domain, sinks }: Evidence, report: Report): void => {
  const targets = (action: string) =>
    sinks.table.flatMap(({ actionName, targetId }) => (actionName === action ? targetId : []))
  const [written, bursts] = [targets("note.write"), targets("note.burst")]
  const [rows, entries] = [tally(domain.notes), tally(written)]
  for (const key of new Set([...domain.notes, ...written])) {
    if (rows(key) !== entries(key))
      report("unrecorded", `Note ${key} has ${rows(key)} rows and ${entries(key)} entries.`)
  }
  if (new Set(bursts).size < bursts.length) report("twice", "An append without a key was written twice.")
}

export const check = (evidence: Evidence): ReadonlyArray<Violation> => {
  const violations: Array<Violation> = []
  for (const part of [checkSinks, checkCommands, checkParcels, checkLimits, checkNotes])
    part(evidence, (rule, message) => violations.push({ rule, message }))
  return violations
}
