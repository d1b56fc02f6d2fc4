export { type Change, combine } from "./AppendStatement.js"
export { type AppendError, batchRows, locate } from "./Batches.js"
export { entryColumns, fromValues } from "./EntryRows.js"
export { checkPeriod, EntryFilter, matching } from "./Filter.js"
export * from "./Journal.js"
export { joining } from "./Joining.js"
export * from "./LedgerStore.js"
export {
  endsOf,
  entriesOf,
  type History,
  type Lookup,
  type Snapshot,
  streamEnds,
  type Wanted,
  wholeStream
} from "./Lookup.js"
export * from "./Projection.js"
export { hasPosition, positionOf, start as tailStart, tail } from "./Tail.js"
export { Callers } from "./Callers.js"
export * from "./Rebuild.js"
export * from "./Attachments.js"
export { countActivity } from "./Activity.js"
