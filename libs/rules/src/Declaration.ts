// What the entries of `actions` say of one action.
import { agentAction, agentInputCheck } from "./AgentActions.js"
import type { ActionData } from "./Format.js"
import type { InputCheck, JsonSchema } from "./InputSchema.js"
import { bySpecificity } from "./Pattern.js"

/** With its defaults filled in, and under the action's own name rather than a pattern. */
export type Declared = ActionData &
  Readonly<{ checkInput?: InputCheck }> &
  Required<Pick<ActionData, "scopes" | "secretFields" | "kind" | "risk" | "targetType" | "deadline" | "maxDeadline">>

const defaultDeadline = 60_000

/**
 * Each key comes from the most specific entry that has it. Scopes and secrets add up, so that an entry which gives one
 * action a summary does not drop what its pattern asks of callers.
 */
export const declarationOf = (
  entries: ReadonlyArray<ActionData>,
  name: string,
  checks?: ReadonlyMap<JsonSchema, InputCheck>
): Declared | undefined => {
  const matching = bySpecificity(entries, name).concat(agentAction(name) ?? [])
  if (matching.length === 0) return undefined
  const merged: ActionData = Object.assign({}, ...matching.toReversed())
  const all = (key: "scopes" | "secretFields"): ReadonlyArray<string> =>
    [...new Set(matching.flatMap((entry) => entry[key] ?? []))].sort()
  const { maxDeadline, deadline = Math.min(defaultDeadline, maxDeadline ?? Infinity) } = merged
  const [own, schema] = [agentInputCheck(name), merged.input && checks?.get(merged.input)]
  return {
    kind: "execute",
    risk: "low",
    targetType: name.split(".")[0] || name,
    ...merged,
    name,
    scopes: all("scopes"),
    secretFields: all("secretFields"),
    deadline,
    maxDeadline: Math.max(deadline, maxDeadline ?? 0),
    ...((own ?? schema) && { checkInput: (input) => own?.(input) ?? schema?.(input) })
  }
}
