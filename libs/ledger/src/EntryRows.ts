import { type Draft, type Entry, entryFields } from "@countersign/model"
import { selectList, snakeCase } from "@countersign/sql"

const columns = entryFields.map((field) => [field, snakeCase(field)] as const)

/**
 * Selects rows of `countersign.entries as e` as entries. They need no decoding: column types hold their shape, and
 * whoever trusts an `event` decodes it.
 */
export const entryColumns: string = selectList("e", entryFields)

export const toRow = (entry: Draft): Record<string, unknown> => {
  const row: Record<string, unknown> = {}
  for (const field in entry) {
    const value = entry[field as keyof Draft]
    if (value !== null) row[snakeCase(field)] = value
  }
  return row
}

export const fromRow = (row: Readonly<Record<string, unknown>>): Entry =>
  Object.fromEntries(columns.map(([field, column]) => [field, row[column] ?? null])) as unknown as Entry

/**
 * An entry from the values of `entryColumns`, in their order. It is written out because V8 gives a literal a compact
 * shape: the objects that `pg` builds field by field cost half as much again to make and to serialize.
 */
export const fromValues = (values: ReadonlyArray<unknown>): Entry => {
  let at = 0
  return {
    id: values[at++],
    occurredAt: values[at++],
    actionName: values[at++],
    actionVersion: values[at++],
    actionKind: values[at++],
    status: values[at++],
    evaluatedRisk: values[at++],
    reportedAt: values[at++],
    summary: values[at++],
    principalType: values[at++],
    principalId: values[at++],
    principalSubtype: values[at++],
    actorType: values[at++],
    callerType: values[at++],
    sessionId: values[at++],
    apiTokenId: values[at++],
    internalRequest: values[at++],
    organizationId: values[at++],
    capabilityId: values[at++],
    capabilityVersion: values[at++],
    authorizationSource: values[at++],
    approvalId: values[at++],
    delegationId: values[at++],
    delegatedByPrincipalType: values[at++],
    delegatedByPrincipalId: values[at++],
    targetType: values[at++],
    targetId: values[at++],
    routeOrToolName: values[at++],
    correlationId: values[at++],
    causationActionId: values[at++],
    amendsActionId: values[at++],
    workflowRunId: values[at++],
    workflowStepId: values[at++],
    traceId: values[at++],
    idempotencyScope: values[at++],
    idempotencyKey: values[at++],
    idempotencyFingerprint: values[at++],
    mutationDetail: values[at++],
    sensitiveReadDetail: values[at++],
    payloads: values[at++],
    event: values[at++],
    stream: values[at++],
    streamVersion: values[at]
  } satisfies Record<keyof Entry, unknown> as Entry
}
