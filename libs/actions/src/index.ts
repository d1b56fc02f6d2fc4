export { type Admission, type Causation, type RunningCall, runningCall } from "./Admission.js"
export { type Assessment, type Call, Control } from "./Call.js"
export { Claims } from "./Claims.js"
export { inputCodec, outputCodec, verbatimInput, verbatimOutput } from "./Codec.js"
export {
  breakInContinuity,
  callerReport,
  type Command,
  commandOf,
  commandScope,
  leftNoEffectAt,
  openClaims
} from "./Command.js"
export type { EntrySummary } from "./EntrySummaries.js"
export { Finisher } from "./Finish.js"
export * from "./Gate.js"
export type { CallError, ToolResult } from "./Handling.js"
export { type Graph, PolicyFields, selectGraph, type Selection } from "./Graph.js"
export { successOf } from "./Outcome.js"
export * from "./OutcomeService.js"
export { parseInput } from "./Prepare.js"
export * from "./Provenance.js"
export { type CommandResult, replay } from "./Replay.js"
export { Runner } from "./Runner.js"
export { secretsInJsonSchema } from "./Secrets.js"
export * from "./Tool.js"
export { ActiveRules } from "./ActiveRules.js"
export type { DryRun } from "./DryRun.js"
export { limitTotals } from "./Limits.js"
export { type LimitUsage, limitUsage } from "./LimitUsage.js"
export { factsOf } from "./Ruling.js"
export { compileSummaries } from "./Summaries.js"
export * from "./remote/RemoteCommands.js"
export type { ClaimAnswer } from "./remote/Shapes.js"
export { stateOf } from "./remote/Reading.js"
export { type LostCommand, standIn } from "./LostCommand.js"
