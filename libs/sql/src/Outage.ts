import { errorText, Unavailable } from "@countersign/model"
import { Predicate } from "effect"
import type { SqlFailure } from "./Sessions.js"

export const sqlStateOf = (cause: unknown): string | undefined =>
  Predicate.hasProperty(cause, "severity") && Predicate.hasProperty(cause, "code") ? String(cause.code) : undefined

const known: Readonly<Record<string, readonly [Unavailable["reason"], string]>> = {
  "40001": ["Contention", "The transaction lost a race with another. Run it again."],
  "40P01": ["Contention", "The transaction deadlocked with another. Run it again."],
  "25P01": ["Transaction", "The client that was passed in is not inside a transaction. Send BEGIN on it first."],
  "25P02": ["Transaction", "The transaction has failed, because an earlier statement in it failed. Roll it back."]
}

/** The driver's error is not kept: its `detail` can quote a row. */
export const toUnavailable = ({ stage, cause }: SqlFailure): Unavailable => {
  const text = errorText(cause)
  if (stage === "transaction") return new Unavailable({ reason: "Transaction", message: text })
  if (stage === "connect") {
    return new Unavailable({ reason: "Unreachable", message: `Cannot connect to the database: ${text}` })
  }
  const state = sqlStateOf(cause)
  if (state === undefined || state.startsWith("08") || state.startsWith("57P")) {
    const message = `The connection to the database was lost (${text}). A write in flight may have been committed.`
    return new Unavailable({ reason: "ConnectionLost", message })
  }
  const [reason, message] = known[state] ?? ["Statement", `The database refused a statement: ${text} (${state}).`]
  return new Unavailable({ reason, message })
}
