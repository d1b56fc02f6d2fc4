import { Duration, Either, Option } from "effect"
import { type EnvelopeError, type EnvelopeErrorReason, refuse } from "./Errors.js"
import type { SessionKey } from "./SessionState.js"
import { headerFault } from "./Validate.js"

type Checked<A> = Either.Either<A, EnvelopeError>

/** A name that no header field could hold would bind to nothing. */
export const identity = (name: string, value: string): Checked<string> => {
  const fault = headerFault(value)
  return fault === undefined ? Either.right(value) : refuse("MissingBinding", `${name} ${fault}.`)
}

export const sessionKey = ({ workerSession, task }: SessionKey): Checked<SessionKey> =>
  Either.all({ workerSession: identity("workerSession", workerSession), task: identity("task", task) })

/** Refuses a number that may already have been rounded. */
export const counter = (
  reason: EnvelopeErrorReason,
  name: string,
  value: bigint | number,
  max: bigint
): Checked<bigint> =>
  (typeof value === "bigint" || Number.isSafeInteger(value)) && value >= 0 && value <= max
    ? Either.right(BigInt(value))
    : refuse(reason, `${name} must be a whole number from 0 to ${max}, and a bigint if it is above 2^53 - 1.`)

/** In whole seconds, rounded up. As in the protocol, a span that is not positive means the default. */
export const seconds = (
  reason: EnvelopeErrorReason,
  name: string,
  value: Duration.DurationInput | undefined,
  fallback: Duration.Duration
): Checked<number> => {
  const span = Option.filter(Duration.decodeUnknown(value ?? fallback), Duration.isFinite)
  return Option.isNone(span)
    ? refuse(reason, `${name} must be a finite duration.`)
    : Either.right(Math.ceil(Duration.toSeconds(span.value) || Duration.toSeconds(fallback)))
}
