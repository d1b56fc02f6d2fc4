// Proposes allow rules for what people keep approving and never deny.
import { type Principal, principalOf, type RequestContext, type SelectedAction } from "@countersign/model"
import { Effect, Stream } from "effect"
import { type Bounds, celString, conditionsOf, widen } from "./Bounds.js"
import { answersTo } from "./Lookups.js"
import { decodeQuery, type HistoryError, type HistoryQuery, type HistoryServices, isOf, readCalls } from "./Reading.js"
import { inputOf, ownerOf } from "./RecordedCall.js"

export interface Suggestion {
  readonly rule: Readonly<{ name: string; action: string; when: string; then: "allow" }>
  readonly principal: Principal
  /** How many approved requests it is made from. */
  readonly approved: number
  /** The fields that were seen, and that its condition leaves free. */
  readonly unbounded: ReadonlyArray<string>
  /** Why it would not let all such calls run. */
  readonly obstacles: ReadonlyArray<string>
}

/** One principal's requests for one action. */
interface Habit {
  readonly principal: Principal
  action: SelectedAction
  approved: number
  denied: boolean
  bounds: Bounds | undefined
  readonly heldBy: Set<string>
  heldByOwner: boolean
}

const obstaclesOf = ({ action, heldBy, heldByOwner }: Habit): ReadonlyArray<string> => [
  ...(action.approval === "required"
    ? ['The action has approval: "required", which no allow lowers. Make it "conditional" first.']
    : []),
  ...[...heldBy].sort().map((rule) => `The rule ${rule} held some of these calls, and a hold beats an allow.`),
  ...(heldByOwner ? ["The command's own evaluate held some of these calls, and a hold beats an allow."] : [])
]

const suggestionOf = (habit: Habit, bounds: Bounds, taken: Set<string>): Suggestion => {
  const { action, principal, approved } = habit
  const { conditions, unbounded } = conditionsOf(bounds, approved)
  const stem = `${action.name}-${principal.id}`
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, 48)
  const wanted = `allow-${stem}`.replace(/-+/g, "-").replace(/-$/, "")
  let name = wanted
  for (let n = 2; taken.has(name); n++) name = `${wanted}-${n}`
  taken.add(name)
  const when = [
    `principal.type == ${celString(principal.type)} && principal.id == ${celString(principal.id)}`,
    // Such a name would be taken for a pattern.
    ...(action.name.includes("*") ? [`action.name == ${celString(action.name)}`] : []),
    ...conditions
  ].join(" && ")
  const rule = { name, action: action.name, when, then: "allow" } as const
  return { rule, principal, approved, unbounded, obstacles: obstaclesOf(habit) }
}

/** The most approved first. `least` is how many approvals make a habit. One denial rules a habit out. */
export const suggestRules = (
  context: RequestContext,
  query: HistoryQuery,
  least: number,
  progress: (read: number) => Effect.Effect<void>
): Effect.Effect<ReadonlyArray<Suggestion>, HistoryError, HistoryServices> =>
  Effect.gen(function* () {
    const { action = null, from = null, to = null, reasonCode } = yield* decodeQuery(query)
    const habits = new Map<string, Habit>()
    const requests = readCalls(context, {
      reasonCode,
      actionName: action,
      from,
      to,
      statuses: ["awaiting_approval"],
      wanted: (call) => call.was === "hold" && isOf(action, call),
      beside: (page) => answersTo(page.map(({ entry }) => entry))
    })

    yield* Stream.runForEach(requests, ([group, answers]) => {
      for (const call of group) {
        const [answer, principal, input] = [answers.get(call.entry.approvalId), principalOf(call.entry), inputOf(call)]
        if (answer === undefined) continue
        const key = JSON.stringify([call.actionName, principal.type, principal.id])
        const habit = habits.get(key) ?? {
          principal,
          action: call.action,
          approved: 0,
          denied: false,
          bounds: undefined,
          heldBy: new Set(),
          heldByOwner: false
        }
        habits.set(key, habit)
        habit.denied ||= answer === "Denied"
        if (habit.denied || input === undefined || call.contents._tag === "Redacted") continue
        habit.action = call.action
        habit.approved++
        habit.bounds = widen(habit.bounds, input)
        habit.heldByOwner ||= ownerOf(call) === "hold"
        for (const rule of call.rules?.decidedBy ?? []) habit.heldBy.add(rule)
      }
      return progress(group.length)
    })

    const taken = new Set<string>()
    return [...habits.values()]
      .sort((a, b) => b.approved - a.approved)
      .flatMap((habit) =>
        habit.bounds && !habit.denied && habit.approved >= least ? suggestionOf(habit, habit.bounds, taken) : []
      )
  })

/** JSON's strings are YAML's too. Beyond ASCII everything is escaped, so that a terminal shows what a parser reads. */
const yamlString = (text: string): string =>
  JSON.stringify(text).replace(/[^ -~]/g, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`)

const comment = (text: string): string => `  # ${text.replace(/[^ -~]/gu, "?")}`

/** A rules file, with what a reviewer has to know in comments. */
export const suggestionsAsYaml = (suggestions: ReadonlyArray<Suggestion>): string =>
  suggestions.length === 0
    ? "rules: []"
    : [
        "rules:",
        ...suggestions.flatMap(({ rule, approved, unbounded, obstacles }) => [
          comment(`Approved ${approved === 1 ? "once" : `${approved} times`}, and never denied.`),
          ...(unbounded.length > 0 ? [comment(`It puts no bound on ${unbounded.join(", ")}.`)] : []),
          ...obstacles.map(comment),
          `  - name: ${rule.name}`,
          `    action: ${yamlString(rule.action)}`,
          `    when: ${yamlString(rule.when)}`,
          "    then: allow"
        ])
      ].join("\n")
