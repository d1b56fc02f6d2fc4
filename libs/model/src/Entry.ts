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

export const defaultOrganization = "default"

/** Every field but `occurredAt`, in the order that entries are written out, with its default. */
const defaults: { readonly [K in keyof Draft]: Draft[K] | null } = {
  id: null,
  actionName: null,
  actionVersion: "v1",
  actionKind: "execute",
  status: "succeeded",
  evaluatedRisk: "low",
  reportedAt: null,
  summary: null,
  principalType: null,
  principalId: null,
  principalSubtype: null,
  actorType: null,
  callerType: null,
  sessionId: null,
  apiTokenId: null,
  internalRequest: false,
  organizationId: defaultOrganization,
  capabilityId: null,
  capabilityVersion: null,
  authorizationSource: null,
  approvalId: null,
  delegationId: null,
  delegatedByPrincipalType: null,
  delegatedByPrincipalId: null,
  targetType: null,
  targetId: null,
  routeOrToolName: null,
  correlationId: null,
  causationActionId: null,
  amendsActionId: null,
  workflowRunId: null,
  workflowStepId: null,
  traceId: null,
  idempotencyScope: null,
  idempotencyKey: null,
  idempotencyFingerprint: null,
  mutationDetail: null,
  sensitiveReadDetail: null,
  payloads: null,
  event: null,
  stream: null,
  streamVersion: null
}

const draftFields = Object.keys(defaults) as ReadonlyArray<keyof Draft>

export const entryFields: ReadonlyArray<keyof Entry> = ["id", "occurredAt", ...draftFields.slice(1)]

/** Fills in the defaults, and a fresh id unless one is given. */
export const draft = (fields: DraftFields): Draft => {
  const filled: Record<string, unknown> = { ...defaults }
  for (const field of draftFields) filled[field] = fields[field] ?? defaults[field]
  filled.id ??= newId()
  return filled as Draft
}
