import type { CountersignError } from "./CountersignError.js"

/** `failed` is final, and replays. After `no_effect` the command may run again. `unknown` waits for an operator. */
export type FailureOutcome = "failed" | "no_effect" | "unknown"

export interface CallOptions {
  /** Names the command in the organization: the same key never runs twice. Without one, each call is a new command. */
  readonly key?: string | undefined
  /** Never needed. With it, a request that has ended is refused rather than opened anew. */
  readonly approvalId?: string | undefined
  readonly reasonCode?: string | undefined
  readonly correlationId?: string | undefined
  readonly workflowRunId?: string | undefined
  readonly workflowStepId?: string | undefined
  /** Ends a wait or a retry, and is passed on to the function. It never stops a report. */
  readonly signal?: AbortSignal | undefined
}

export interface RunOptions extends CallOptions {
  /** How many milliseconds a held call waits for its decision. With `true`, as long as its request lasts. */
  readonly wait?: number | boolean | undefined
  /** Called with each request that the call starts to wait for. */
  readonly onHeld?: ((held: CountersignError) => void) | undefined
  /** What an error of the function's means. Without an answer it is `unknown`. */
  readonly outcomeOf?: ((error: unknown) => FailureOutcome | undefined) | undefined
}

/** The right to run a command, once. */
export interface Claim {
  readonly commandId: string
  /** Aborted with the call's own signal, and at a deadline that can be extended no further. */
  readonly signal: AbortSignal
}

/** What a call would get, as things stand. */
export interface Outlook {
  readonly would: "run" | "replay" | "hold" | "refuse"
  /** The rules that decide it. */
  readonly rules: ReadonlyArray<string>
  /** The request that it waits for, or the approval that it would use. */
  readonly approvalId: string | null
  /** For `refuse`: what the call would throw. */
  readonly error: CountersignError | null
  readonly summary: string | null
}

export interface Command {
  readonly commandId: string
  readonly action: string
  readonly state: "claimed" | "unreported" | "succeeded" | FailureOutcome
  readonly approvalId: string | null
  readonly claimedAt: string
  readonly deadline: string
  /** The claim's entry. */
  readonly entryId: string
  readonly outcomeEntryId: string | null
  /** What was reported, for the principal who reported it. */
  readonly value?: unknown
  readonly error?: string
}

export interface ApprovalRequest {
  readonly id: string
  readonly status: "pending" | "approved" | "denied" | "expired" | "cancelled" | "superseded"
  readonly comment: string | null
  readonly expiresAt: string
}

export interface Client {
  /**
   * Claims a command, runs `fn` and reports its outcome. It resolves to what `fn` gave, or to the JSON form of that if
   * the command had run before. It rejects with `fn`'s own error, or with a `CountersignError` if `fn` was not run.
   */
  readonly run: <Value>(
    action: string,
    input: unknown,
    fn: (claim: Claim) => Value | PromiseLike<Value>,
    options?: RunOptions
  ) => Promise<Value>
  /** Nothing is claimed, opened or recorded. */
  readonly dryRun: (action: string, input: unknown, options?: CallOptions) => Promise<Outlook>
  /** A dry run that opens the request of a call which would be held. It never claims, so it may be repeated. */
  readonly ask: (action: string, input: unknown, options?: CallOptions) => Promise<Outlook>
  readonly command: (which: Readonly<{ id: string }> | Readonly<{ key: string }>) => Promise<Command>
  /** A request of this caller's, once it is decided, or as it stands after `wait`. The default is not to wait. */
  readonly approval: (approvalId: string, options?: Pick<RunOptions, "wait" | "signal">) => Promise<ApprovalRequest>
  readonly withdraw: (approvalId: string, comment?: string) => Promise<ApprovalRequest>
}

/** How hard a client tries. */
export interface Persistence {
  /** For how many milliseconds a request is repeated through an outage, or while a twin runs. The default is 15,000. */
  readonly retryFor?: number | undefined
  /** The same for the report of an outcome. The default is 120,000. */
  readonly reportFor?: number | undefined
  /** Called when an outcome could not be recorded, and so stays unknown. The default writes a line to the console. */
  readonly onUnreported?: ((error: unknown, commandId: string) => void) | undefined
}
