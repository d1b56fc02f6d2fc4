import type { Write } from "@countersign/sql"
import { Context } from "effect"
import type { Terms } from "./Approval.js"

/** How many requests one principal may have waiting. A server sets it, so that no caller can bury the approvers. */
export class PendingLimit extends Context.Reference<PendingLimit>()("countersign/PendingLimit", {
  defaultValue: (): number | undefined => undefined
}) {}

/** Fails the statement that would open one request too many. */
export const withinLimit =
  (terms: Terms, most: number): Write =>
  (bind, when) => {
    const { organizationId, requestedByPrincipalType, requestedByPrincipalId, commandKey } = terms
    const values = [organizationId, requestedByPrincipalType, requestedByPrincipalId, commandKey, most]
    return `select countersign.limit_pending(${values.map((value) => bind(value)).join(", ")}) where ${when}`
  }
