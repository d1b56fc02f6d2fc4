export { explainRecorded, type RecordedExplanation } from "./Explain.js"
export { HistoryQuery } from "./Reading.js"
export { type ReplayedCall, type ReplayReport, replayRules, type RuleCount } from "./Replay.js"
export { type Suggestion, suggestionsAsYaml, suggestRules } from "./Suggest.js"
