import { Predicate, Schema } from "effect"

export class EmbeddedError extends Schema.TaggedError<EmbeddedError>()("EmbeddedError", {
  /** `Unreachable`: no owner took the work, so none of it ran. `ConnectionLost`: it may have run. */
  reason: Schema.Literal("Unreachable", "ConnectionLost"),
  message: Schema.String,
  cause: Schema.optional(Schema.Defect)
}) {}

export const describe = (cause: unknown): string =>
  Predicate.hasProperty(cause, "message") ? String(cause.message) : String(cause)

export const unreachable = (message: string, cause?: unknown): EmbeddedError =>
  new EmbeddedError({ reason: "Unreachable", message, cause })

const maxCauses = 8

/**
 * Whether `error`, or one that it wraps, shows that a statement never reached the database and that no transaction was
 * open on its connection, so that it is safe to send again on another.
 */
export const neverRan = (error: unknown): boolean => {
  for (let depth = 0; depth < maxCauses; depth++) {
    if (error instanceof EmbeddedError) return error.reason === "Unreachable"
    if (!Predicate.hasProperty(error, "cause")) break
    error = error.cause
  }
  return false
}
