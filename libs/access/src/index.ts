export * from "./Deployments.js"
export { type Delegation, DelegationShape, DelegationStatus, Link } from "./Delegation.js"
export * from "./DelegationService.js"
export {
  budgetsOf,
  chainLookup,
  chainOf,
  DelegationQuery,
  delegations,
  type LoadedChain,
  spend
} from "./DelegationStore.js"
export * from "./Authentication.js"
export { slowFailures } from "./FailedSignIns.js"
export { type JwtOptions, JwtShape } from "./Jwt.js"
export * from "./RateLimit.js"
export * from "./Scopes.js"
export { type Token, tokens } from "./Token.js"
export * from "./TokenService.js"
export * from "./Access.js"
export * from "./Operations.js"
export { lacks } from "./Permission.js"
export { actUnder, ended, parentOf } from "./Chain.js"
export * from "./SignIns.js"
export { isRecorded, refusalFields } from "./Refusal.js"
export type { OpenIdGrant } from "./Grants.js"
export * from "./OpenId.js"
export * from "./OpenIdOptions.js"
export { isSecure } from "./Claims.js"
