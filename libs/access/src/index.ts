export * from "./Deployments.js"
export type { Delegation, DelegationStatus } from "./Delegation.js"
export * from "./DelegationService.js"
export { DelegationQuery, delegations, DelegationStore } from "./DelegationStore.js"
