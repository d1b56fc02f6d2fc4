export { Approval, ApprovalStatus } from "./Approval.js"
export { approvals } from "./ApprovalEntries.js"
export type {
  ApprovalCallInput,
  ApprovalRequestInput,
  ApprovalValidationInput,
  CancelInput,
  DecisionInput,
  WaitOptions
} from "./ApprovalInput.js"
export * from "./ApprovalService.js"
export { ApprovalQuery } from "./ApprovalStore.js"
export { type Answer, approvalRequired, askFor, expireTask, openedTask, use } from "./Asking.js"
export { type CommandRequests, requestsOf } from "./Lookups.js"
export { OwnTools } from "./OwnTools.js"
export { retakeApproval, returnApproval } from "./Retries.js"
export { commandKeyOf, termsOf } from "./Validation.js"
export { PendingLimit } from "./PendingLimit.js"
export { publishActions, withdrawAction } from "./Publishing.js"
export type { ReviewInput } from "./ApprovalInput.js"
export type { Review } from "./Review.js"
export { ineligibility } from "./Decision.js"
export type { ApprovalValidation } from "./Requests.js"
