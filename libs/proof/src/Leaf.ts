import { canonicalJson, type Json } from "@countersign/model"
import { type Hash, leafHash } from "./Merkle.js"

export const leafVersion = 1

/**
 * Frozen, and so not derived from the entry's type. A field that is added later is null in every earlier entry, and
 * a leaf leaves nulls out, so a later version can add it here without changing a hash.
 */
export const leafFields: ReadonlyArray<string> =
  `actionKind actionName actionVersion actorType amendsActionId apiTokenId
  approvalId authorizationSource callerType capabilityId capabilityVersion causationActionId correlationId
  delegatedByPrincipalId delegatedByPrincipalType delegationId evaluatedRisk event id idempotencyFingerprint
  idempotencyKey idempotencyScope internalRequest mutationDetail occurredAt organizationId payloads principalId
  principalSubtype principalType reportedAt routeOrToolName sensitiveReadDetail sessionId status stream streamVersion
  summary targetId targetType traceId workflowRunId workflowStepId`.split(/\s+/)

const known = new Set(leafFields)

/** RFC 8785. The fields are already in its order, which saves sorting them for each entry. */
export const leafOf = (entry: object): string => {
  let members = ""
  for (const field of leafFields) {
    const value = (entry as Readonly<Record<string, Json | undefined>>)[field]
    if (value === null || value === undefined) continue
    members += `,"${field}":${typeof value === "string" ? JSON.stringify(value) : canonicalJson(value)}`
  }
  return `{${members.slice(1)}}`
}

/** Undefined for what has no RFC 8785 form, such as the number 1e999. No append lets that in, but a forger may. */
export const hashOfEntry = (entry: object): Hash | undefined => {
  try {
    return leafHash(leafOf(entry))
  } catch {
    return undefined
  }
}

/** A field that the leaf does not cover, and that would otherwise pass for proved. */
export const uncoveredField = (entry: Readonly<Record<string, unknown>>): string | undefined =>
  Object.keys(entry).find((field) => !known.has(field) && entry[field] !== null)
