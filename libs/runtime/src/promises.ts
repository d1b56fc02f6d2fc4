export type { AppendOneOptions, AppendOptions, TransactionClient } from "./promises/Clients.js"
export {
  executeAdmittedCreatedTargetCommand,
  executeApprovedCreatedTargetCommand,
  executeGuardedCommand
} from "./promises/Executors.js"
export { type Ledger, migrate, openLedger } from "./promises/Ledger.js"
export { defineReversalProvider, type ReversalCommand } from "./promises/ReversalProvider.js"
export { transactionalSink } from "./promises/Sinks.js"
export { defineTool, type ToolContext, type ToolDefinition } from "./promises/Tool.js"
export * from "./types.js"
