// Claim, run, report. The server makes every decision.
import { losslessJson } from "@countersign/model/lossless"
import { CountersignError, hasCode, invalid } from "./CountersignError.js"
import { keepClaim } from "./Deadline.js"
import { failureOf, report, successOf } from "./Reports.js"
import { retrying } from "./Retry.js"
import type { ClaimAnswer, ClaimRequest, Transport } from "./Transport.js"
import type { ApprovalRequest, CallOptions, Claim, Client, Outlook, Persistence, RunOptions } from "./Types.js"

/** Under the idle timeouts of common proxies. */
const longestPollSeconds = 50

/** Two inputs that JSON would make one must not pass for one command. */
const jsonOf = (input: unknown): string => {
  try {
    return losslessJson(input) ?? "{}"
  } catch (error) {
    throw invalid("input", `cannot be sent: ${(error as Error).message}`)
  }
}

const requestOf = (action: string, input: string, options: CallOptions): ClaimRequest => {
  const { key, approvalId, reasonCode, correlationId, workflowRunId, workflowStepId } = options
  const links = { correlationId, workflowRunId, workflowStepId }
  return { action, input: JSON.parse(input), idempotencyKey: key, approvalId, reasonCode, ...links }
}

const endOf = (wait: RunOptions["wait"]): number => performance.now() + (wait === true ? Infinity : Number(wait) || 0)

const unexpected = (): CountersignError =>
  new CountersignError("UNAVAILABLE", "The answer is none of Countersign's. Check the server's URL.")

export const clientOver = (transport: Transport, persistence: Persistence = {}): Client => {
  const { retryFor = 15_000 } = persistence

  /** An outage does not end a wait, since a server may restart in the hours that one takes. */
  const decided = async (id: string, end: number, signal?: AbortSignal): Promise<ApprovalRequest> => {
    const left = (): number => Math.max(0, end - performance.now())
    const poll = (): Promise<ApprovalRequest> =>
      transport.approval(id, Math.min(longestPollSeconds, Math.ceil(left() / 1000)), signal)
    for (;;) {
      const request = await retrying(poll, Math.max(retryFor, left()), signal)
      if (request.status !== "pending" || left() === 0) return request
    }
  }

  const claim = async (first: ClaimRequest, { wait, onHeld, signal }: RunOptions): Promise<ClaimAnswer> => {
    const end = endOf(wait)
    for (let request = first; ;) {
      try {
        return await retrying(() => transport.claim(request), retryFor, signal)
      } catch (error) {
        if (!hasCode(error, "APPROVAL_REQUIRED") || performance.now() >= end) throw error
        onHeld?.(error)
        const { id, status } = await decided(error.approvalId as string, end, signal)
        if (status === "pending") throw error
        // Without its id, a request that was cancelled or has expired would be opened anew. A superseded one should be.
        request = { ...first, approvalId: status === "superseded" ? undefined : id }
      }
    }
  }

  const run: Client["run"] = async (action, input, fn, options = {}) => {
    if (typeof fn !== "function") throw invalid("fn", "must be a function")
    const json = jsonOf(input)
    const answer = await claim({ attempt: crypto.randomUUID(), ...requestOf(action, json, options) }, options)
    if (answer.state === "replayed") return answer.value as never
    if (answer.state !== "claimed" || typeof answer.commandId !== "string") throw unexpected()

    const { commandId, deadline } = answer
    const [done, late] = [new AbortController(), new AbortController()]
    const signal = options.signal ? AbortSignal.any([options.signal, late.signal]) : late.signal
    const given: Claim = { commandId, signal }
    keepClaim(transport, commandId, deadline, done.signal).then(
      (reason) => late.abort(reason),
      () => {}
    )
    let [started, outcome] = [false, successOf(undefined)]
    try {
      signal.throwIfAborted()
      if (jsonOf(input) !== json) throw invalid("input", "was changed while the command was being claimed")
      started = true
      const value = await fn(given)
      outcome = successOf(value)
      return value
    } catch (error) {
      outcome = failureOf(error, started ? options.outcomeOf : () => "no_effect")
      throw error
    } finally {
      // The claim is kept until the report is in, which an outage can delay.
      await report(transport, commandId, outcome, persistence).finally(() => done.abort(null))
    }
  }

  const foresee =
    (how: Pick<ClaimRequest, "dryRun" | "ask">): Client["ask"] =>
    async (action, input, options = {}): Promise<Outlook> => {
      const request = { ...how, ...requestOf(action, jsonOf(input), options) }
      const answer = await retrying(() => transport.claim(request), retryFor, options.signal)
      if (answer.state !== "dry_run") throw unexpected()
      const { would, rules, approvalId, error, summary } = answer
      return { would, rules, approvalId, error, summary }
    }

  return {
    run,
    dryRun: foresee({ dryRun: true }),
    ask: foresee({ ask: true }),
    command: (which) => retrying(() => transport.command(which), retryFor),
    approval: (approvalId, { wait, signal } = {}) => decided(approvalId, endOf(wait), signal),
    withdraw: (approvalId, comment) => retrying(() => transport.withdraw(approvalId, comment), retryFor)
  }
}
