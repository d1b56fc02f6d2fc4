import { errorText } from "@countersign/model"
import { Cause, Duration, Effect } from "effect"

export interface Verdict {
  readonly status: "ok" | "warning" | "failed" | "skipped"
  /** Of a warning or a failure, the cause and its remedy. */
  readonly message: string
}

export interface Finding extends Verdict {
  readonly name: string
}

const saying =
  (status: Verdict["status"]) =>
  (message: string): Verdict => ({ status, message })

export const ok: (message: string) => Verdict = saying("ok")
export const warning: (message: string) => Verdict = saying("warning")
export const failed: (message: string) => Verdict = saying("failed")
export const skipped: (message: string) => Verdict = saying("skipped")

/** Whatever goes wrong is a verdict. Work that is late is left behind, even if it cannot be interrupted. */
export const attempt = <A>(work: Effect.Effect<A, unknown>, millis: number): Effect.Effect<A, Verdict> =>
  work.pipe(
    Effect.catchAllCause((cause) => Effect.fail(failed(errorText(Cause.squash(cause))))),
    Effect.disconnect,
    Effect.timeoutFail({
      duration: millis,
      onTimeout: () =>
        failed(`No answer within ${Duration.format(millis)}. Check the address and any firewall, or raise --timeout.`)
    })
  )
