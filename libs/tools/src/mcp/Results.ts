import type { CallError, ToolResult } from "@countersign/actions"
import { ApprovalInvalidReason, errorJson, type Json } from "@countersign/model"
import type { CallToolResult } from "@modelcontextprotocol/server"
import { Schema } from "effect"
import type { ServedTool } from "../ToolSource.js"
import { isObject, wrapsOutput } from "./Schemas.js"

const controlFields = ["confirmed", "idempotencyKey", "approvalId", "reasonCode"]

const giveUp = "The same call will be refused again. Do not look for a way around it. Tell your user what this says."

/** What a model should do about an error. */
const nextStep = (error: CallError): string => {
  switch (error._tag) {
    case "ApprovalRequired":
      return (
        `Tell your user that request ${error.approvalId} waits for a person's decision. You cannot approve it yourself. ` +
        "Once it is approved, call this tool again with exactly the same arguments: other arguments need a new approval."
      )
    case "ApprovalDenied":
      return "Do not repeat the call, or try to get the same effect another way. Tell your user that it was denied."
    case "ConfirmationRequired":
      return 'Ask your user to confirm. If they do, call again with "_control": { "confirmed": true } among the arguments.'
    case "InvalidInput":
      return controlFields.includes(error.field ?? "")
        ? `Correct ${error.field} and call again. Countersign reads it from the argument "_control": { "${error.field}": … }.`
        : "Correct the arguments and call again."
    case "NotFound":
      return "The same call will get the same answer. If a name or an id is wrong, correct it."
    case "IdempotencyConflict":
      return "For a retry, send the first call's arguments. For a new command, send a new _control.idempotencyKey."
    case "InProgress":
      return "Wait a few seconds, then call again with the same arguments and the same key to get the result."
    case "OutcomeUnknown":
    case "CreatedCommandReplayIncomplete":
    case "CreatedCommandReplayCorrupt":
      return `Do not repeat the call: it may have taken effect. Tell your user that an operator has to check entry ${error.entryId}.`
    case "Unavailable":
      if (error.reason === "TooManyPending") return "Ask your user to have your open requests decided, then call again."
      return error.reason === "ConnectionLost"
        ? "It may have taken effect. Call again only if you sent _control.idempotencyKey, and with the same key."
        : `Call again in ${error.retryAfterSeconds ?? "a few"} seconds. If that fails too, tell your user.`
    case "ToolFailed":
      return error.entryId === undefined
        ? "Read detail. Part of the work may have been done, so check before you try again, which is a new command."
        : "Do not repeat the call: it took effect. Tell your user what failed afterwards."
    case "AuthorizationDenied":
      return Schema.is(ApprovalInvalidReason)(error.reason)
        ? "Tell your user. If they still want it done, call again without _control.approvalId to ask for a new approval."
        : giveUp
    case "Unauthenticated":
    case "ActionPolicyRequired":
    case "SessionBlocked":
      return giveUp
  }
}

const text = (words: string): CallToolResult["content"][number] => ({ type: "text", text: words })

export const failed = (tool: ServedTool | undefined, failure: CallError): CallToolResult => {
  const error = { ...errorJson(failure), next: nextStep(failure) }
  const { message, next, ...data } = error
  return {
    isError: true,
    content: [text(`${error.code}: ${message}\nNext: ${next}\n${JSON.stringify(data)}`)],
    // Another server's output schema is listed as it is, and the 1.x client would reject an error that does not fit it.
    ...(tool?.upstream?.outputSchema === undefined && { structuredContent: { error } }),
    _meta: { "countersign/error": error }
  }
}

export const succeeded = (
  tool: ServedTool | undefined,
  { value, entryId, replayed }: ToolResult<Json>
): CallToolResult => {
  if (tool?.upstream) return value as CallToolResult
  const plain = isObject(value) && !(tool?.outputSchema && wrapsOutput(tool.outputSchema))
  const structuredContent = plain ? value : { result: value }
  return {
    content: [
      text(JSON.stringify(structuredContent)),
      ...(replayed ? [text("This command had already run. It was not run again, and this is its first result.")] : [])
    ],
    structuredContent,
    _meta: { "countersign/entryId": entryId, "countersign/replayed": replayed }
  }
}
