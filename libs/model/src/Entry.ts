import { Schema } from "effect"
import { newId } from "./Ids.js"
import type { Json } from "./Json.js"
import type { ActionKind, EntryStatus, PrincipalType, Risk } from "./Shapes.js"
import { Identifier, maybe, Subject, Summary } from "./Text.js"
import type { Timestamp } from "./Timestamp.js"

export { ActionKind, EntryStatus, PrincipalType, Risk } from "./Shapes.js"

export const MutationDetail = Schema.Struct({
  commandInputRef: maybe(Identifier),
  commandResultRef: maybe(Identifier),
  reversalKind: maybe(Schema.Literal("none", "revert", "compensate", "domain_command")),
  reversalCommandId: maybe(Identifier),
  reversalCommandVersion: maybe(Identifier),
  reversalArgsRef: maybe(Identifier)
})
export type MutationDetail = typeof MutationDetail.Type

export const SensitiveReadDetail = Schema.Struct({
  reasonCode: maybe(Identifier),
  disclosedFieldSet: maybe(Schema.Array(Identifier)),
  disclosureSummary: maybe(Summary),
  decisionPolicy: maybe(Identifier)
})
export type SensitiveReadDetail = typeof SensitiveReadDetail.Type

/** Points to contents that are kept outside the entry, where they can be erased. */
export const PayloadReference = Schema.Struct({
  payloadKind: Identifier,
  storageRef: Identifier,
  schemaTag: maybe(Identifier),
  retentionPolicy: maybe(Identifier),
  /** Whose data it holds. Erasing any of them erases it. */
  subjects: maybe(Schema.Array(Subject)),
  /** Salted. A payload that is fetched later has its hash in the entry that records the fetch. */
  hash: maybe(Identifier),
  /** For a payload that is fetched later: the hydrator's name, and what to ask it for. */
  source: maybe(Schema.Struct({ hydrator: Identifier, key: Identifier }))
})
export type PayloadReference = typeof PayloadReference.Type

/** Who acted, as an entry records it. */
export interface Actor {
  readonly principalType: PrincipalType
  readonly principalId: string
  readonly principalSubtype: string | null
  readonly actorType: string | null
  readonly callerType: string | null
  readonly sessionId: string | null
  readonly apiTokenId: string | null
  readonly internalRequest: boolean
  readonly organizationId: string
  readonly correlationId: string | null
  readonly workflowRunId: string | null
  readonly workflowStepId: string | null
  readonly traceId: string | null
}

/** One immutable fact. A field that does not apply is null. */
export interface Entry extends Actor {
  readonly id: string
  readonly occurredAt: Timestamp
  readonly actionName: string
  readonly actionVersion: string
  readonly actionKind: ActionKind
  readonly status: EntryStatus
  readonly evaluatedRisk: Risk
  readonly reportedAt: Timestamp | null
  readonly summary: string | null
  readonly capabilityId: string | null
  readonly capabilityVersion: string | null
  readonly authorizationSource: string | null
  readonly approvalId: string | null
  readonly delegationId: string | null
  readonly delegatedByPrincipalType: PrincipalType | null
  readonly delegatedByPrincipalId: string | null
  readonly targetType: string
  readonly targetId: string
  readonly routeOrToolName: string | null
  readonly causationActionId: string | null
  readonly amendsActionId: string | null
  readonly idempotencyScope: string | null
  readonly idempotencyKey: string | null
  readonly idempotencyFingerprint: string | null
  readonly mutationDetail: MutationDetail | null
  readonly sensitiveReadDetail: SensitiveReadDetail | null
  readonly payloads: ReadonlyArray<PayloadReference> | null
  /** Set only on entries that Countersign wrote itself. No caller can supply it. */
  readonly event: { readonly _tag: string; readonly [field: string]: Json | undefined } | null
  /** The approval, command or other subject whose history this event belongs to, and its place there from 1. */
  readonly stream: string | null
  readonly streamVersion: number | null
}

/** An entry before the database has stamped it. */
export type Draft = Omit<Entry, "occurredAt">

type Required = "actionName" | "principalType" | "principalId" | "targetType" | "targetId"

export type DraftFields = Pick<Draft, Required> & { readonly [K in keyof Draft]?: Draft[K] | null | undefined }

/** Who writes an entry, and any other fields that they bring to it. */
export type Author = Pick<DraftFields, "principalType" | "principalId"> & Partial<DraftFields>

export const defaultOrganization = "default"

/**
 * Fills in the defaults, and a fresh id unless one is given. The fields are in the order that entries are written out,
 * and in a literal, which is several times quicker than a loop.
 */
export const draft = (given: DraftFields): Draft => ({
  id: given.id ?? newId(),
  actionName: given.actionName,
  actionVersion: given.actionVersion ?? "v1",
  actionKind: given.actionKind ?? "execute",
  status: given.status ?? "succeeded",
  evaluatedRisk: given.evaluatedRisk ?? "low",
  reportedAt: given.reportedAt ?? null,
  summary: given.summary ?? null,
  principalType: given.principalType,
  principalId: given.principalId,
  principalSubtype: given.principalSubtype ?? null,
  actorType: given.actorType ?? null,
  callerType: given.callerType ?? null,
  sessionId: given.sessionId ?? null,
  apiTokenId: given.apiTokenId ?? null,
  internalRequest: given.internalRequest ?? false,
  organizationId: given.organizationId ?? defaultOrganization,
  capabilityId: given.capabilityId ?? null,
  capabilityVersion: given.capabilityVersion ?? null,
  authorizationSource: given.authorizationSource ?? null,
  approvalId: given.approvalId ?? null,
  delegationId: given.delegationId ?? null,
  delegatedByPrincipalType: given.delegatedByPrincipalType ?? null,
  delegatedByPrincipalId: given.delegatedByPrincipalId ?? null,
  targetType: given.targetType,
  targetId: given.targetId,
  routeOrToolName: given.routeOrToolName ?? null,
  correlationId: given.correlationId ?? null,
  causationActionId: given.causationActionId ?? null,
  amendsActionId: given.amendsActionId ?? null,
  workflowRunId: given.workflowRunId ?? null,
  workflowStepId: given.workflowStepId ?? null,
  traceId: given.traceId ?? null,
  idempotencyScope: given.idempotencyScope ?? null,
  idempotencyKey: given.idempotencyKey ?? null,
  idempotencyFingerprint: given.idempotencyFingerprint ?? null,
  mutationDetail: given.mutationDetail ?? null,
  sensitiveReadDetail: given.sensitiveReadDetail ?? null,
  payloads: given.payloads ?? null,
  event: given.event ?? null,
  stream: given.stream ?? null,
  streamVersion: given.streamVersion ?? null
})

const [, ...afterId] = Object.keys(draft({} as DraftFields)) as Array<keyof Draft>

export const entryFields: ReadonlyArray<keyof Entry> = ["id", "occurredAt", ...afterId]
