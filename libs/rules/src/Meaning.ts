// What a schema cannot say of a rules file. The data may be malformed, so that one reading finds every problem.
import { parseDuration } from "@countersign/model"
import { Either, Predicate } from "effect"
import { type Compile, type Expression } from "./Expression.js"
import { problemOfPath } from "./PathPattern.js"
import type { Complaint, Key } from "./Problem.js"
import { problemOfCommand } from "./shell/CommandPattern.js"
import { partsOf } from "./Template.js"

const get = (data: unknown, key: Key): unknown =>
  key.reduce((value, step) => (Predicate.hasProperty(value, step) ? value[step] : undefined), data)

const keysIn = (data: unknown, list: string): ReadonlyArray<Key> => {
  const items = get(data, [list])
  return Array.isArray(items) ? items.map((_, at) => [list, at]) : []
}

const places = [
  { list: "rules", key: ["when"], types: ["bool"], gives: "true or false" },
  { list: "rules", key: ["limit", "sum"], types: ["int", "uint", "double"], gives: "a number" },
  {
    list: "rules",
    key: ["limit", "per"],
    types: ["string", "int", "uint", "double", "bool"],
    gives: "text, a number or a boolean"
  },
  { list: "actions", key: ["summary"] }
]

export interface Compiled {
  readonly key: Key
  readonly result: Either.Either<ReadonlyArray<Expression>, string>
}

/** The expressions at each key that has some. */
export const compileAll = (data: unknown, compile: Compile): ReadonlyArray<Compiled> =>
  places.flatMap(({ list, key: within, types, gives }) =>
    keysIn(data, list).flatMap((item): ReadonlyArray<Compiled> => {
      const key = [...item, ...within]
      const text = get(data, key)
      if (typeof text !== "string" || text.trim() === "" || text.length > 16_384) return []
      if (!types)
        return [
          {
            key,
            result: Either.map(partsOf(compile, text), (parts) => parts.filter((part) => typeof part !== "string"))
          }
        ]
      const result = Either.flatMap(compile(text.trim()), (expression) =>
        ["dyn", ...types].includes(expression.type)
          ? Either.right([expression])
          : Either.left(`must give ${gives}, and gives a value of type ${expression.type}.`)
      )
      return [{ key, result }]
    })
  )

const repeatedNames = (data: unknown, list: string): ReadonlyArray<Complaint> => {
  const first = new Map<unknown, number>()
  return keysIn(data, list).flatMap((item, at) => {
    const key = [...item, "name"]
    const name = get(data, key)
    if (typeof name !== "string") return []
    if (first.has(name))
      return { key, message: `${name} is a duplicate name: ${list}[${first.get(name)}] has it. Rename one.` }
    first.set(name, at)
    return []
  })
}

const contradictions = (data: unknown, rule: Key): ReadonlyArray<Complaint> => {
  const field = (...key: Key): unknown => get(data, [...rule, ...key])
  const then = String(field("then")).toLowerCase()
  const [approvers, quorum] = [field("policy", "approvers"), field("policy", "quorum")]
  const all: ReadonlyArray<readonly [broken: unknown, key: Key, message: string]> = [
    [
      field("policy") && ["allow", "deny"].includes(then),
      ["policy"],
      "only a hold has a policy. Write then: hold, or remove it."
    ],
    [
      field("limit") && then === "allow",
      ["limit"],
      "an allow cannot have a limit. Put the limit in a rule of its own that holds or denies."
    ],
    [
      field("path") && then === "allow" && (field("command") || [field("action")].flat().includes("shell.run")),
      ["path"],
      "never allows a shell line, since the files that it names say little of what it does. Allow it by command, and put the paths to keep it from in a rule that holds or denies."
    ],
    [
      Array.isArray(approvers) && !field("policy", "approverScope") && new Set(approvers).size < Number(quorum),
      ["policy", "approvers"],
      "has fewer approvers than the quorum. Add approvers, or lower the quorum."
    ]
  ]
  return all.flatMap(([broken, key, message]) => (broken ? { key: [...rule, ...key], message } : []))
}

const badPatterns = (data: unknown, rule: Key): ReadonlyArray<Complaint> => {
  const isAllow = String(get(data, [...rule, "then"])).toLowerCase() === "allow"
  return Object.entries({ command: problemOfCommand, path: problemOfPath }).flatMap(([name, problemOf]) => {
    const written = get(data, [...rule, name])
    return [written].flat().flatMap((pattern, at) => {
      const message = typeof pattern === "string" && pattern !== "" && problemOf(pattern, isAllow)
      return message ? { key: [...rule, name, ...(Array.isArray(written) ? [at] : [])], message } : []
    })
  })
}

const shortBound = (data: unknown, action: Key): ReadonlyArray<Complaint> => {
  const [deadline = 0, bound = Infinity] = ["deadline", "maxDeadline"].map((key) =>
    parseDuration(String(get(data, [...action, key])).slice(0, 64))
  )
  const message = "is shorter than deadline. Raise it, or leave it out."
  return bound < deadline ? [{ key: [...action, "maxDeadline"], message }] : []
}

export const inconsistencies = (data: unknown): ReadonlyArray<Complaint> => [
  ...repeatedNames(data, "rules"),
  ...repeatedNames(data, "actions"),
  ...keysIn(data, "rules").flatMap((rule) => [...contradictions(data, rule), ...badPatterns(data, rule)]),
  ...keysIn(data, "actions").flatMap((action) => shortBound(data, action))
]
