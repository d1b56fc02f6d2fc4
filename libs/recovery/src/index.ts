export type { Handled } from "./Remedies.js"
export { type Recovery, recover, type Survey, survey } from "./Recovery.js"
