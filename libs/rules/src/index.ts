export { matches } from "./Pattern.js"
export type * from "./RuleSet.js"
export * from "./Verdict.js"
