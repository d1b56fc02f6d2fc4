import { Either, Schema } from "effect"
import { decoder, ownWords } from "./Decode.js"
import {
  ActionKind,
  type Draft,
  draft,
  EntryStatus,
  MutationDetail,
  PayloadReference,
  PrincipalType,
  Risk,
  SensitiveReadDetail
} from "./Entry.js"
import { InvalidInput } from "./Errors.js"
import { isAuthorityId } from "./Ids.js"
import { fingerprintJson, type Json } from "./Json.js"
import { formatBytes, limits } from "./Limits.js"
import { EntryId, Identifier, maybe, Summary } from "./Text.js"
import { TimestampInput } from "./Timestamp.js"

/** Names under `countersign.` and references under `countersign:` are the ledger's own. */
export const isReserved = (name: string): boolean => /^\s*countersign[.:]/i.test(name)

const reservedPrefix = "starts with a prefix that is reserved for the ledger's own entries"

export const Unreserved: Schema.Schema<string> = Identifier.pipe(
  Schema.filter((name) => !isReserved(name) || ownWords(reservedPrefix))
)

const ForeignAuthority = Identifier.pipe(
  Schema.filter(
    (id) =>
      !isAuthorityId(id) ||
      ownWords("names authority that only Countersign may record; link to its entry with causationActionId")
  )
)

/** What a caller may record. Anything that a projection or a replay would trust is left out or refused. */
export const EntryInput = Schema.Struct({
  actionName: Unreserved,
  actionVersion: maybe(Identifier),
  actionKind: maybe(ActionKind),
  status: maybe(EntryStatus),
  evaluatedRisk: maybe(Risk),
  reportedAt: maybe(TimestampInput),
  summary: maybe(Summary),
  principalType: PrincipalType,
  principalId: Identifier,
  principalSubtype: maybe(Identifier),
  actorType: maybe(Identifier),
  callerType: maybe(Identifier),
  sessionId: maybe(Identifier),
  apiTokenId: maybe(Identifier),
  internalRequest: maybe(Schema.Boolean),
  organizationId: maybe(Identifier),
  capabilityId: maybe(Identifier),
  capabilityVersion: maybe(Identifier),
  authorizationSource: maybe(Unreserved),
  approvalId: maybe(ForeignAuthority),
  delegationId: maybe(ForeignAuthority),
  delegatedByPrincipalType: maybe(PrincipalType),
  delegatedByPrincipalId: maybe(Identifier),
  targetType: Identifier,
  targetId: Identifier,
  routeOrToolName: maybe(Identifier),
  correlationId: maybe(Identifier),
  causationActionId: maybe(Identifier),
  amendsActionId: maybe(EntryId),
  workflowRunId: maybe(Identifier),
  workflowStepId: maybe(Identifier),
  traceId: maybe(Identifier),
  idempotencyScope: maybe(Unreserved),
  idempotencyKey: maybe(Identifier),
  idempotencyFingerprint: maybe(Identifier),
  mutationDetail: maybe(
    Schema.Struct({
      ...MutationDetail.fields,
      commandInputRef: maybe(Unreserved),
      commandResultRef: maybe(Unreserved),
      reversalArgsRef: maybe(Unreserved)
    })
  ),
  sensitiveReadDetail: maybe(SensitiveReadDetail),
  payloads: maybe(
    Schema.Array(Schema.Struct({ ...PayloadReference.omit("subjects", "source").fields, storageRef: Unreserved }))
  )
})
export type EntryInput = typeof EntryInput.Encoded

const decode = decoder(EntryInput, "entry")

const setByLedger = new Set(["id", "occurredAt", "event", "stream", "streamVersion"])

const explain = (error: InvalidInput): InvalidInput =>
  error.field !== undefined && setByLedger.has(error.field)
    ? new InvalidInput({
        field: error.field,
        message: `${error.field} is set by the ledger; use reportedAt for your own time and idempotencyKey for your own id.`
      })
    : error

/** An entry's JSON without its nulls, so that a field added in a later version changes no size and no fingerprint. */
const withoutNulls = (_: string, value: unknown): unknown => value ?? undefined

// A retry is the same entry in another trace, so the trace is no part of its content.
const contentOf = ({ id, traceId, ...content }: Draft): Json =>
  JSON.parse(JSON.stringify(content, withoutNulls)) as Json

export const entryTooLarge = (): InvalidInput =>
  new InvalidInput({ field: "entry", message: `entry is larger than the limit of ${formatBytes(limits.entryBytes)}.` })

/** Checks an entry from a caller, and fills in its defaults, its id and, under a key, its fingerprint. */
export const admitEntry = (input: unknown): Either.Either<Draft, InvalidInput> =>
  Either.flatMap(Either.mapLeft(decode(input), explain), (fields) => {
    if (Buffer.byteLength(JSON.stringify(fields)) > limits.entryBytes) return Either.left(entryTooLarge())
    const entry = draft(fields)
    const needsFingerprint = entry.idempotencyKey !== null && entry.idempotencyFingerprint === null
    return Either.right(
      needsFingerprint ? { ...entry, idempotencyFingerprint: fingerprintJson(contentOf(entry)) } : entry
    )
  })
