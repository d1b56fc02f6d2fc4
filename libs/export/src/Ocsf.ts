import type { ActionKind, Entry, EntryStatus, PrincipalType, Risk } from "@countersign/model"

type Coded = readonly [id: number, caption: string]

const activities: Partial<Record<ActionKind, Coded>> = {
  create: [1, "Create"],
  read: [2, "Read"],
  update: [3, "Update"],
  delete: [4, "Delete"]
}

const severities: Record<Risk, Coded> = {
  low: [2, "Low"],
  medium: [3, "Medium"],
  high: [4, "High"],
  critical: [5, "Critical"]
}

const statuses: Partial<Record<EntryStatus, Coded>> = {
  succeeded: [1, "Success"],
  approved: [1, "Success"],
  reversed: [1, "Success"],
  compensated: [1, "Success"],
  failed: [2, "Failure"],
  denied: [2, "Failure"]
}

const userTypes: Partial<Record<PrincipalType, Coded>> = {
  user: [1, "User"],
  system: [3, "System"],
  api_key: [4, "Service"]
}

/** OCSF's way to carry a value that its own list lacks. */
const other = (ours: string): Coded => [99, ours]

/** An API Activity event of OCSF 1.8. What the class has no place for is under `unmapped`, by our own names. */
export const toOcsf = (entry: Entry): object => {
  const { id, occurredAt, actionName, actionVersion, actionKind, status, evaluatedRisk, summary, ...others } = entry
  const { principalType, principalId, sessionId, organizationId, correlationId, targetType, targetId, ...rest } = others
  const [activityId, activity] = activities[actionKind] ?? other(actionKind)
  const [severityId, severity] = severities[evaluatedRisk]
  const [statusId, statusName] = statuses[status] ?? other(status)
  const [userTypeId, userType] = userTypes[principalType] ?? other(principalType)
  return {
    time: Date.parse(occurredAt),
    category_uid: 6,
    category_name: "Application Activity",
    class_uid: 6003,
    class_name: "API Activity",
    activity_id: activityId,
    activity_name: activity,
    type_uid: 600300 + activityId,
    severity_id: severityId,
    severity,
    status_id: statusId,
    status: statusName,
    status_code: status,
    message: summary ?? undefined,
    metadata: {
      version: "1.8.0",
      product: { name: "Countersign", vendor_name: "Countersign" },
      uid: id,
      original_time: occurredAt,
      tenant_uid: organizationId,
      correlation_uid: correlationId ?? undefined
    },
    actor: {
      user: { uid: principalId, type_id: userTypeId, type: userType },
      session: sessionId === null ? undefined : { uid: sessionId }
    },
    api: { operation: actionName, version: actionVersion },
    // The class requires a source, and the ledger keeps no addresses.
    src_endpoint: { uid: `${principalType}:${principalId}` },
    resources: [{ type: targetType, uid: targetId }],
    unmapped: Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== null))
  }
}
