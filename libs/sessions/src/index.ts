export * from "./EnvelopeLedger.js"
export { restraintOf } from "./Restraint.js"
export { envelopeSessions, SessionRecord } from "./SessionEntries.js"
export { SessionQuery, SessionReader } from "./SessionReader.js"
