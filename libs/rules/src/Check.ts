// What is wrong with rules that read well, given the actions that there are.
import { formatPath } from "@countersign/model"
import { Either } from "effect"
import { agentActionNames } from "./AgentActions.js"
import type { KnownAction } from "./Described.js"
import { didYouMean, type Expression } from "./Expression.js"
import { lackIn, sharedLack } from "./Fields.js"
import { matches } from "./Pattern.js"
import type { Complaint, Key, Problem } from "./Problem.js"
import type { RulesDocument } from "./Read.js"
import type { Path } from "./Syntax.js"

export interface Surroundings {
  /** Undefined where no configuration gives tools. */
  readonly actions: ReadonlyArray<KnownAction> | undefined
  /** Whether the configuration serves other servers' tools. */
  readonly hasUpstreams: boolean
}

export interface CheckReport {
  readonly problems: ReadonlyArray<Problem>
  /** What could not be checked, or may be meant. */
  readonly notes: ReadonlyArray<Problem>
}

type Remark = Complaint & Readonly<{ isProblem: boolean }>

const problem = (key: Key, message: string): Remark => ({ key, message: message.trim(), isProblem: true })
const note = (key: Key, message: string): Remark => ({ key, message: message.trim(), isProblem: false })

const written = (path: Path): string => path.map((step) => (step === null ? "[]" : `.${step}`)).join("")

/** An action whose input has a known schema, or none. A declared one may be a pattern. */
type Shaped = Readonly<{ name: string; inputSchema: unknown }>

const overlap = (a: string, b: string): boolean => matches(a, b) || matches(b, a)

const remarksOn = (document: RulesDocument, { actions, hasUpstreams }: Surroundings): ReadonlyArray<Remark> => {
  const { rules = [], actions: declared = [], tests = [] } = document.written
  const names = (actions ?? []).map(({ action }) => action.name)
  const matching = (patterns: ReadonlyArray<string>): ReadonlyArray<KnownAction> =>
    (actions ?? []).filter(({ action }) => patterns.some((pattern) => matches(pattern, action.name)))
  const mayBeGateways = (pattern: string): boolean =>
    pattern.startsWith("mcp.") ||
    (hasUpstreams && pattern.includes("*") && "mcp.".startsWith(pattern.split("*")[0] as string))
  const remote = declared.filter(({ name }) => !names.includes(name))

  const remoteOf = (pattern: string): ReadonlyArray<Shaped> => {
    const reached = pattern.includes("*") ? remote.filter(({ name }) => overlap(pattern, name)) : [{ name: pattern }]
    return reached.flatMap(({ name }) => {
      const isRemote = !names.includes(name) && remote.some((each) => matches(each.name, name))
      return isRemote ? { name, inputSchema: document.ruleSet.declared(name)?.input } : []
    })
  }

  const onPattern = (key: Key, pattern: string): ReadonlyArray<Remark> => {
    if (actions === undefined || matching([pattern]).length > 0 || remoteOf(pattern).length > 0) return []
    if (agentActionNames.some((name) => overlap(pattern, name))) return []
    if (mayBeGateways(pattern)) {
      return [note(key, `${pattern} is not checked, since a gateway's tools are known only once it runs.`)]
    }
    const all = [...names, ...remote.map(({ name }) => name)]
    const alike = pattern.includes("*")
      ? all.flatMap((name) => [name.replace(/[^.]*$/, "*"), name.replace(/^[^.]*/, "*")])
      : all
    const hint = didYouMean(pattern, alike, all.length > 0 ? `The actions are ${all.slice(0, 20).join(", ")}.` : "")
    return [problem(key, `${pattern} matches no action of the configuration. ${hint}`)]
  }

  const onFields = (key: Key, patterns: ReadonlyArray<string>, { text, paths }: Expression): ReadonlyArray<Remark> => {
    const elsewhere = patterns.flatMap(remoteOf)
    const shaped: ReadonlyArray<Shaped> = [
      ...matching(patterns).map(({ action, inputSchema }) => ({ name: action.name, inputSchema })),
      ...elsewhere.filter(({ inputSchema }) => inputSchema)
    ]
    const reachesOthers =
      elsewhere.some(({ inputSchema }) => !inputSchema) ||
      patterns.some((pattern) => mayBeGateways(pattern) || (actions === undefined && pattern.includes("*")))
    const asksFirst = /\bhas\(|[.[]\?|\baction\./.test(text)
    return paths.flatMap(([variable, ...path]) => {
      if (variable !== "input") return []
      const lacks = shaped.map(({ inputSchema }) => lackIn(inputSchema, path))
      const lacking = shaped
        .flatMap(({ name }, at) => (lacks[at] ? name : []))
        .slice(0, 5)
        .join(", ")
      const lack = sharedLack(lacks)
      if (lack === undefined) {
        const message = `the input of ${lacking} has no input${written(path)}, so this fails there. Ask with has() first, or name fewer actions.`
        return lacking && !asksFirst ? note(key, message) : []
      }
      const hint = didYouMean(
        String(path[lack.depth]),
        lack.fields,
        lack.fields.length > 0 ? `It has ${[...new Set(lack.fields)].join(", ")}.` : ""
      )
      // A rule for every action may ask for a field that only later tools will have.
      const mayBeMeant = reachesOthers || (asksFirst && patterns.includes("*"))
      return (mayBeMeant ? note : problem)(
        key,
        `the schema of ${lacking} has no input${written(path.slice(0, lack.depth + 1))}. ${hint}`
      )
    })
  }

  return [
    ...declared.flatMap(({ name, summary: _, ...others }, at) =>
      Object.keys(names.includes(name) ? others : {}).map((key) =>
        note(["actions", at, key], `has no effect, since a tool performs ${name}. Set it on the tool.`)
      )
    ),
    ...rules.flatMap(({ action, then }, at) => {
      const required = matching([action].flat()).filter((known) => known.action.approval === "required")
      const floor = `${required[0]?.action.name} has approval: "required", which no allow lowers. Make it "conditional".`
      return [
        ...[action]
          .flat()
          .flatMap((pattern, nth) =>
            onPattern(["rules", at, "action", ...(Array.isArray(action) ? [nth] : [])], pattern)
          ),
        ...(then === "allow" && required.length > 0 ? [note(["rules", at, "then"], floor)] : [])
      ]
    }),
    ...document.expressions.flatMap(({ key, result }) => {
      const at = key[1] as number
      const patterns = [(key[0] === "rules" ? rules[at]?.action : declared[at]?.name) ?? []].flat()
      return Either.getOrThrow(result).flatMap((expression) => onFields(key, patterns, expression))
    }),
    ...tests.flatMap(({ action }, at) => (mayBeGateways(action) ? [] : onPattern(["tests", at, "action"], action)))
  ]
}

/** A case that names a rule which is gone would pass, or fail, for the wrong reason. */
export const problemsInCases = ({ written, ruleSet, locate }: RulesDocument): ReadonlyArray<Problem> => {
  const names = ruleSet.rules.map(({ name }) => name)
  const limits = ruleSet.rules.flatMap(({ name, limit }) => (limit ? name : []))
  const unknown = (key: Key, name: string, what: string, known: ReadonlyArray<string>): ReadonlyArray<Problem> =>
    known.includes(name) ? [] : [locate(problem(key, `there is no ${what} named ${name}. ${didYouMean(name, known)}`))]
  return (written.tests ?? []).flatMap(({ rule, used = {} }, at) => [
    ...(rule === undefined ? [] : unknown(["tests", at, "rule"], rule, "rule", names)),
    ...Object.keys(used).flatMap((name) => unknown(["tests", at, "used", name], name, "limit", limits))
  ])
}

export const checkDocument = (document: RulesDocument, surroundings: Surroundings): CheckReport => {
  const remarks = remarksOn(document, surroundings)
  const distinct = [...new Map(remarks.map((remark) => [formatPath(remark.key) + remark.message, remark])).values()]
  const located = (isProblem: boolean): ReadonlyArray<Problem> =>
    distinct.filter((remark) => remark.isProblem === isProblem).map(document.locate)
  const unchecked = {
    key: "",
    message: "No configuration gives tools, so the names of their actions and input fields are not checked."
  }
  return {
    problems: [...located(true), ...problemsInCases(document)],
    notes: [...(surroundings.actions ? [] : [unchecked]), ...located(false)]
  }
}
