import { lacks, scopes } from "@countersign/access"
import {
  admitEntry,
  type AuthorizationDenied,
  authorOf,
  type Caller,
  derivedId,
  type Draft,
  formatPrincipal,
  type InvalidInput,
  principalOf
} from "@countersign/model"
import { Either } from "effect"
import type { NewEntry } from "./api/Entries.js"

/** The entry that a caller's request stands for. */
export const entryFor = (
  caller: Caller,
  { onBehalfOf, ...said }: Omit<NewEntry, "attachments">,
  idempotencyKey: string | undefined
): Either.Either<Draft, AuthorizationDenied | InvalidInput> => {
  const refusal = onBehalfOf && lacks(caller, { anyOf: [scopes.recordOnBehalf] })
  if (refusal) return Either.left(refusal)
  const { actor } = caller
  const { type, id, subtype, actorType } = onBehalfOf ?? { ...principalOf(actor), subtype: null, actorType: null }

  // Only this much goes into the fingerprint, so that a retry with a new token is the same entry.
  const content = admitEntry({
    ...said,
    organizationId: actor.organizationId,
    principalType: type,
    principalId: id,
    principalSubtype: subtype,
    actorType,
    idempotencyKey,
    // Each recorder has its own keys. It can neither take another's first, nor replay one to read the entry.
    idempotencyScope: idempotencyKey === undefined ? null : `api:${derivedId(actor.principalType, actor.principalId)}`
  })

  return Either.map(content, (entry): Draft => {
    const recorded = {
      ...entry,
      correlationId: entry.correlationId ?? actor.correlationId,
      traceId: entry.traceId ?? actor.traceId,
      workflowRunId: actor.workflowRunId ?? entry.workflowRunId,
      workflowStepId: actor.workflowStepId ?? entry.workflowStepId
    }
    if (onBehalfOf) {
      // Credentials without an id, such as a JWT with no jti, must still leave a trace of who did it.
      const apiTokenId = actor.sessionId ?? formatPrincipal(principalOf(actor))
      return { ...recorded, apiTokenId, callerType: actor.callerType, authorizationSource: "countersign.api.on_behalf" }
    }
    const { correlationId, traceId, workflowRunId, workflowStepId, ...author } = authorOf(caller)
    return {
      ...recorded,
      ...author,
      apiTokenId: actor.sessionId ?? actor.apiTokenId,
      authorizationSource: "countersign.api"
    }
  })
}
