export * from "./EnvelopeLedger.js"
export { restraintOf } from "./Restraint.js"
export { envelopeSessions, sessionId, SessionRecord } from "./SessionEntries.js"
export { sessionLookup, SessionQuery, SessionReader } from "./SessionReader.js"
