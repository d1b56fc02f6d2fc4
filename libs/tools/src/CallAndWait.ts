import type { CallError } from "@countersign/actions"
import type { ApprovalServiceShape } from "@countersign/approvals"
import type { Refusal, RequestContext } from "@countersign/model"
import { Duration, Effect, Schedule } from "effect"

export interface WaitProgress {
  readonly approvalId: string
  /** From 0, and greater each time. */
  readonly waitedSeconds: number
  readonly totalSeconds: number
}

export interface Waiting {
  /** How long a held call waits for its decision. The default is not at all. */
  readonly wait?: Duration.DurationInput | undefined
  /** Runs when the wait begins, and every few seconds after. */
  readonly onProgress?: ((progress: WaitProgress) => Effect.Effect<void>) | undefined
  /** Authenticates the caller again before the call is repeated, since a token can be revoked during the wait. */
  readonly recheck?: Effect.Effect<RequestContext, Refusal> | undefined
  /** Ends the wait early, as if its time had run out. */
  readonly until?: Effect.Effect<void> | undefined
}

const progressSeconds = 2

/** Makes a call. If it is held, waits a bounded time for the decision, and then repeats it once. */
export const callAndWait = <A>(
  approvals: Pick<ApprovalServiceShape, "wait">,
  context: RequestContext,
  call: (context: RequestContext, approved?: Readonly<{ approvalId: string }>) => Effect.Effect<A, CallError>,
  { wait = 0, onProgress, recheck = Effect.succeed(context), until = Effect.never }: Waiting = {}
): Effect.Effect<A, CallError> =>
  Effect.catchTag(call(context), "ApprovalRequired", (held) =>
    Effect.gen(function* () {
      const timeout = Duration.toMillis(wait)
      if (timeout < 1) return yield* held
      const { approvalId } = held
      let beats = 0
      const heartbeat = Effect.suspend(
        () =>
          onProgress?.({ approvalId, waitedSeconds: beats++ * progressSeconds, totalSeconds: timeout / 1000 }) ??
          Effect.void
      ).pipe(Effect.repeat(Schedule.spaced(Duration.seconds(progressSeconds))), Effect.zipRight(Effect.never))
      const { status } = yield* approvals
        .wait(approvalId, { timeout, organizationId: context.organizationId })
        .pipe(Effect.raceFirst(heartbeat), Effect.raceFirst(Effect.as(until, { status: "pending" })))
      if (status === "pending") return yield* held
      // Without its id, a request that was cancelled, or used by a twin of this call, would be opened anew.
      return yield* call(yield* recheck, { approvalId })
    })
  )
