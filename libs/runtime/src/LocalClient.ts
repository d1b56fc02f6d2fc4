// The client's protocol, spoken to the gate of this process.
import { type CallError, RemoteCommands } from "@countersign/actions"
import { ApprovalService } from "@countersign/approvals"
import { CountersignError, type Transport } from "@countersign/client"
import { errorJson, type RequestContext } from "@countersign/model"
import { Effect } from "effect"

export type LocalServices = RemoteCommands | ApprovalService

/** Runs an effect, and rejects with its error itself. */
export type RunLocally = <A>(effect: Effect.Effect<A, unknown, LocalServices>, signal?: AbortSignal) => Promise<A>

const errorOf = (failure: CallError): CountersignError => {
  const { code, message, detail, ...details } = errorJson(failure)
  return new CountersignError(code, message, { ...details, ...(typeof detail === "string" && { toolError: detail }) })
}

export const localTransport = (run: RunLocally, context: () => RequestContext, now = Date.now): Transport => {
  const send = <A>(
    use: (remote: RemoteCommands["Type"], approvals: ApprovalService["Type"]) => Effect.Effect<A, CallError>,
    signal?: AbortSignal
  ): Promise<A> =>
    run(
      Effect.flatMap(Effect.zip(RemoteCommands, ApprovalService), (services) =>
        Effect.mapError(use(...services), errorOf)
      ),
      signal
    )

  return {
    claim: async (request) => {
      const caller = context()
      const answer = await send((remote) => remote.claim(caller, request))
      return answer.state === "dry_run" ? { ...answer, error: answer.error && errorOf(answer.error) } : answer
    },
    report: (commandId, report) => send((remote) => remote.report(context(), commandId, report)),
    extend: (commandId) => send((remote) => remote.extend(context(), commandId)),
    command: (which) =>
      send((remote) => remote.get(context(), "id" in which ? { commandId: which.id } : { idempotencyKey: which.key })),
    approval: (id, seconds, signal = new AbortController().signal) =>
      send(
        (_, approvals) => approvals.getAs(context(), id, seconds === 0 ? undefined : { timeout: seconds * 1000 }),
        signal
      ),
    withdraw: (approvalId, comment) => send((_, approvals) => approvals.cancel(context(), { approvalId, comment })),
    now
  }
}
