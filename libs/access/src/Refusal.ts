import { authorOf, type Caller, type Draft, draft, Identifier } from "@countersign/model"
import { Schema } from "effect"
import { actionNameOf, type Operation, operations, reads } from "./Operations.js"

/** What is kept of an error. Its message stays out: it may quote the input, and an entry can never be erased. */
export interface Refused {
  readonly code: string
  readonly reason?: string | undefined
}

/** Each door finds malformed input in its own way, and an outage is no decision. */
export const isRecorded = ({ code }: Refused): boolean => code !== "INVALID_INPUT" && code !== "UNAVAILABLE"

const isIdentifier = Schema.is(Identifier)

/** What makes an entry the record of a refusal. */
export const refusalFields = ({ code, reason }: Refused): Pick<Draft, "status" | "summary" | "event"> => ({
  status: "denied",
  summary: `Refused: ${code}${reason ? ` (${reason})` : ""}`,
  event: { _tag: "Refused", code, reason }
})

/** It says nothing of the door, so that a refusal is the same entry wherever it was asked for. */
export const refusalEntry = (operation: Operation, caller: Caller, input: unknown, error: Refused): Draft => {
  const { targetType, targetField } = operations[operation]
  const id: unknown = targetField === undefined ? caller.actor.organizationId : Object(input)[targetField]
  return draft({
    ...authorOf(caller),
    ...refusalFields(error),
    actionName: actionNameOf(operation),
    actionKind: operation in reads ? "read" : "execute",
    authorizationSource: "countersign.access",
    targetType,
    targetId: isIdentifier(id) ? id : "(no valid id)"
  })
}
