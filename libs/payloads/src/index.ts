export { attachmentsLayer } from "./Attachments.js"
export type { Opened } from "./Cipher.js"
export {
  disclose,
  discloseInputs,
  discloseMany,
  discloseToSearch,
  type PageOpener,
  type PageReader,
  reasonToDisclose
} from "./Disclosure.js"
export { type Erasure, remainsOf } from "./Erasure.js"
export { finishErasures } from "./Deferral.js"
export { FingerprintKeys, type KeyedFingerprints } from "./FingerprintKey.js"
export { publishMinimums } from "./Minimums.js"
export { LegalHold, legalHolds } from "./Holds.js"
export * from "./CommandPayloads.js"
export { payloadStates } from "./Lifecycle.js"
export { wholeValue } from "./Masking.js"
export { noMasterKey, peekKeyring } from "./Keyring.js"
export { readKeyProblem, RefusesWrongKey } from "./MasterKeys.js"
export { Names } from "./Names.js"
export * from "./Payloads.js"
export * from "./PayloadService.js"
export { redact, Redaction } from "./Redaction.js"
export { applyRetention, RetentionPolicies } from "./Retention.js"
export type { Rotation } from "./Rotation.js"
export { addSubject, idOf as payloadIdOf, tasks as payloadTasks } from "./Rows.js"
export { hydrate, type Hydrator, move, purge } from "./Transfers.js"
