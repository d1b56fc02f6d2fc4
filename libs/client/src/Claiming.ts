// Getting an answer to a claim: through outages, and through a wait for approval.
import { hasCode } from "./CountersignError.js"
import { retrying } from "./Retry.js"
import type { ClaimAnswer, ClaimRequest, Transport } from "./Transport.js"
import type { ApprovalRequest, RunOptions } from "./Types.js"

export interface Patience extends Pick<RunOptions, "wait" | "onHeld" | "signal"> {
  readonly retryFor: number
}

/** The most that the server takes, which is under the idle timeouts of common proxies. */
const longestPollSeconds = 55

const endOf = (wait: RunOptions["wait"]): number => performance.now() + (wait === true ? Infinity : Number(wait) || 0)

/** An outage does not end a wait, since a server may restart in the hours that one takes. */
export const decided = async (
  transport: Transport,
  id: string,
  { wait, retryFor, signal }: Patience
): Promise<ApprovalRequest> => {
  const end = endOf(wait)
  const left = (): number => Math.max(0, end - performance.now())
  const poll = (): Promise<ApprovalRequest> =>
    transport.approval(id, Math.min(longestPollSeconds, Math.ceil(left() / 1000)), signal)
  for (;;) {
    const request = await retrying(poll, Math.max(retryFor, left()), signal)
    if (request.status !== "pending" || left() === 0) return request
  }
}

export const claim = async (transport: Transport, first: ClaimRequest, patience: Patience): Promise<ClaimAnswer> => {
  const { wait, retryFor, onHeld, signal } = patience
  const end = endOf(wait)
  for (let request = first; ;) {
    try {
      return await retrying(() => transport.claim(request), retryFor, signal)
    } catch (error) {
      const left = end - performance.now()
      if (!hasCode(error, "APPROVAL_REQUIRED") || left <= 0) throw error
      onHeld?.(error)
      const { id, status } = await decided(transport, error.approvalId as string, { wait: left, retryFor, signal })
      if (status === "pending") throw error
      // Without its id, a request that was cancelled or has expired would be opened anew. A superseded one should be.
      request = { ...first, approvalId: status === "superseded" ? undefined : id }
    }
  }
}
