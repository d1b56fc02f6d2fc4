export { Approval, ApprovalStatus } from "./Approval.js"
export { approvals } from "./ApprovalEntries.js"
export type {
  ApprovalRequestInput,
  ApprovalValidationInput,
  CancelInput,
  DecisionInput,
  WaitOptions
} from "./ApprovalInput.js"
export * from "./ApprovalService.js"
export { ApprovalQuery } from "./ApprovalStore.js"
export { approvalRequired, Authorizer, expireTask, openedTask, type Standing } from "./Authorizer.js"
export { termsOf } from "./Validation.js"
export { PendingLimit } from "./PendingLimit.js"
export { publishActions, withdrawAction } from "./Publishing.js"
export type { ReviewInput } from "./ApprovalInput.js"
export type { Review } from "./Review.js"
export { ineligibility } from "./Decision.js"
export type { ApprovalValidation } from "./Requests.js"
