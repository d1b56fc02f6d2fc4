export {
  AccessService,
  Authentication,
  DelegationService,
  type RequestHeaders,
  TokenService
} from "@countersign/access"
export {
  defineTool,
  OutcomeService,
  Provenance,
  ToolActionPolicyGate,
  type ToolContext,
  type ToolDefinition
} from "@countersign/actions"
export { ApprovalService } from "@countersign/approvals"
export {
  CreatedCommandExecutor,
  defineReversalProvider,
  executeAdmittedCreatedTargetCommand,
  executeApprovedCreatedTargetCommand,
  executeGuardedCommand,
  GuardedCommandExecutor,
  type ReversalCommand,
  ReversalService
} from "@countersign/commands"
export { Checkpoints, ExporterService, transactionalSink, SearchService } from "@countersign/export"
export { BackgroundWorker, JobService } from "@countersign/jobs"
export { type AppendOneOptions, LedgerStore, Projections } from "@countersign/ledger"
export { PayloadService } from "@countersign/payloads"
export { EntryInput, fingerprint } from "@countersign/model"
export { ProofService } from "@countersign/sealing"
export { EnvelopeLedger } from "@countersign/sessions"
export { Countersign, type CountersignServices } from "./Layers.js"
export type { ToolServices } from "./Services.js"
export * from "./types.js"
