// Proposes allow rules for what people keep approving and never deny.
import {
  isShellLine,
  type Json,
  type Principal,
  principalOf,
  type RequestContext,
  type SelectedAction,
  type ShellLine
} from "@countersign/model"
import { type Proposal, proposer } from "@countersign/rules"
import { Effect, Stream } from "effect"
import { type Bounds, celString, conditionsOf, widen } from "./Bounds.js"
import { answersTo } from "./Lookups.js"
import { decodeQuery, type HistoryError, type HistoryQuery, type HistoryServices, isOf, readCalls } from "./Reading.js"
import { inputOf, ownerOf, type RecordedCall } from "./RecordedCall.js"

export interface Suggestion {
  readonly rule: Readonly<{ name: string; action: string; command?: string; when: string; then: "allow" }>
  readonly principal: Principal
  /** How many approved requests it is made from. */
  readonly approved: number
  /** The fields that were seen, and that its condition leaves free. */
  readonly unbounded: ReadonlyArray<string>
  /** Why it would not let all such calls run. */
  readonly obstacles: ReadonlyArray<string>
}

/** One principal's requests for one action, or for one command of its shell lines. */
interface Habit {
  readonly principal: Principal
  readonly command: string | undefined
  action: SelectedAction
  approved: number
  bounds: Bounds | undefined
  /** For a command: the ways that it was written, and the lines that it was in, as CEL. Only the first few are kept. */
  readonly spellings: Set<string>
  readonly lines: Set<string>
  readonly heldBy: Set<string>
  heldByOwner: boolean
}

const mostSeen = 8

const see = (seen: Set<string>, text: string | undefined): void => {
  if (text !== undefined && seen.size < mostSeen) seen.add(text)
}

const celLine = (line: ShellLine): string =>
  typeof line === "string" ? celString(line) : `[${line.map(celString).join(", ")}]`

const obstaclesOf = ({ action, heldBy, heldByOwner }: Habit): ReadonlyArray<string> => [
  ...(action.approval === "required"
    ? ['The action has approval: "required", which no allow lowers. Make it "conditional" first.']
    : []),
  ...[...heldBy].sort().map((rule) => `The rule ${rule} held some of these calls, and a hold beats an allow.`),
  ...(heldByOwner ? ["The command's own evaluate held some of these calls, and a hold beats an allow."] : [])
]

const suggestionOf = (habit: Habit, bounds: Bounds, taken: Set<string>): Suggestion => {
  const { action, principal, command, approved, spellings, lines } = habit
  // Whoever has only ever approved `rm -r dist` has said nothing of `rm -r dist src`.
  const isFixed = spellings.size === 1
  const { conditions, unbounded } = conditionsOf(bounds, approved)
  const stem = `${command ?? action.name}-${principal.id}`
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
    ...(command && !bounds.has("input.unsandboxed") ? ["!has(input.unsandboxed)"] : []),
    ...(isFixed ? [`(${[...lines].map((line) => `input.command == ${line}`).join(" || ")})`] : []),
    ...conditions
  ].join(" && ")
  const rule = { name, action: action.name, ...(command && { command }), when, then: "allow" } as const
  return {
    rule,
    principal,
    approved,
    unbounded: command && !isFixed ? ["further arguments", ...unbounded] : unbounded,
    obstacles: obstaclesOf(habit)
  }
}

/** What a request counts for, and what its denial rules out. Undefined stands for all of its action. */
interface Counted extends Record<"approves" | "denies", ReadonlyArray<string | undefined>> {
  readonly rest: Json | undefined
  readonly line?: string
  readonly parts?: ReadonlyArray<Pick<Proposal, "command" | "spelling">>
}

/** A line counts for the commands that needed approval in it, and never for its action, which would allow any line. */
const countedOf = (call: RecordedCall, propose: Effect.Effect.Success<typeof proposer>): Counted => {
  const input = inputOf(call)
  const { command: line, ...rest } = Object(input)
  if (call.actionName !== "shell.run" && !(isShellLine(line) && "cwd" in rest))
    return { approves: [undefined], denies: [undefined], rest: input }
  const proposals = isShellLine(line) ? propose(line) : []
  const atFault = call.rules?.parts
  const needed = proposals?.filter((it) => atFault?.some(({ start }) => start === it.start) ?? true) ?? []
  return {
    approves: [...new Set(needed.flatMap(({ command }) => command ?? []))],
    denies: input === undefined ? [undefined] : (proposals ?? []).flatMap(({ starts }) => starts),
    rest: input && rest,
    ...(isShellLine(line) && { line: celLine(line), parts: needed })
  }
}

const keyOf = (actionName: string, { type, id }: Principal, command?: string): string =>
  JSON.stringify([actionName, type, id, command])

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
    const denied = new Set<string>()
    const propose = yield* proposer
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
        const [answer, principal] = [answers.get(call.entry.approvalId), principalOf(call.entry)]
        if (answer === undefined) continue
        const { approves, denies, rest, line, parts = [] } = countedOf(call, propose)
        if (answer === "Denied") for (const command of denies) denied.add(keyOf(call.actionName, principal, command))
        if (answer === "Denied" || rest === undefined || call.contents._tag === "Redacted") continue
        for (const command of approves) {
          const key = keyOf(call.actionName, principal, command)
          const habit = habits.get(key) ?? {
            principal,
            command,
            action: call.action,
            approved: 0,
            bounds: undefined,
            spellings: new Set(),
            lines: new Set(),
            heldBy: new Set(),
            heldByOwner: false
          }
          habits.set(key, habit)
          habit.action = call.action
          habit.approved++
          habit.bounds = widen(habit.bounds, rest)
          for (const part of parts) if (part.command === command) see(habit.spellings, part.spelling)
          see(habit.lines, line)
          habit.heldByOwner ||= ownerOf(call) === "hold"
          for (const rule of call.rules?.decidedBy ?? []) habit.heldBy.add(rule)
        }
      }
      return progress(group.length)
    })

    const isDenied = ({ action, principal, command }: Habit): boolean =>
      denied.has(keyOf(action.name, principal)) || denied.has(keyOf(action.name, principal, command))
    const taken = new Set<string>()
    return [...habits.values()]
      .sort((a, b) => b.approved - a.approved)
      .flatMap((habit) =>
        habit.bounds && !isDenied(habit) && habit.approved >= least ? suggestionOf(habit, habit.bounds, taken) : []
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
          ...(rule.command ? [`    command: ${yamlString(rule.command)}`] : []),
          `    when: ${yamlString(rule.when)}`,
          "    then: allow"
        ])
      ].join("\n")
