import type { Json } from "@countersign/model"
import { Effect } from "effect"
import { readRules } from "./Read.js"
import type { Facts, Finding, RuleSet } from "./RuleSet.js"

export const factsOf = (input: Json, name = "payment.refund"): Facts => ({
  input,
  action: { name, version: "v1", kind: "execute", risk: "low", tool: "refund" },
  target: { type: "payment", id: "pay_17" },
  principal: { type: "agent", id: "bot", subtype: null, actorType: null, delegators: [{ type: "user", id: "ann" }] },
  organization: "acme",
  now: new Date("2030-01-31T09:00:00Z")
})

export const fromData = (data: unknown): Promise<RuleSet> => Effect.runPromise(readRules({ data }))

export const fromText = (text: string): Promise<RuleSet> => Effect.runPromise(readRules({ file: "r.yaml", text }))

export const refusalOf = async (text: string): Promise<string> =>
  (await Effect.runPromise(Effect.flip(readRules({ file: "r.yaml", text })))).message

/** What a hold on every action, with these keys, finds in a call with this input. */
export const findingOf = async (rule: object, input: Json): Promise<Omit<Finding, "rule">> => {
  const rules = await fromData({ rules: [{ name: "r", action: "*", then: "hold", ...rule }] })
  const { rule: _, ...finding } = rules.evaluate(factsOf(input))[0]!
  return finding
}
