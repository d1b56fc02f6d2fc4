import { errorText, Unavailable } from "@countersign/model"
import { Predicate } from "effect"
import { neverRan } from "./embedded/index.js"
import type { SqlFailure } from "./Driver.js"

export const sqlStateOf = (cause: unknown): string | undefined =>
  Predicate.hasProperty(cause, "severity") && Predicate.hasProperty(cause, "code") ? String(cause.code) : undefined

const endsSession = (cause: unknown): boolean => Predicate.hasProperty(cause, "severity") && cause.severity === "FATAL"

const known: Readonly<Record<string, readonly [Unavailable["reason"], string]>> = {
  "40001": ["Contention", "The transaction lost a race with another. Run it again."],
  "40P01": ["Contention", "The transaction deadlocked with another. Run it again."],
  "55P03": ["Contention", "Another transaction held the database or a lock for too long. Try again."],
  "25006": ["Statement", "The database is read-only, as a standby is. Connect to the primary."],
  "53100": ["Statement", "The database's disk is full, so the write failed. Give it more space."],
  CS002: [
    "TooManyPending",
    "You have reached the limit of requests that wait for approval, so this one was not opened. Wait for a decision, or cancel one."
  ],
  "25P01": ["Transaction", "The client that was passed in is not inside a transaction. Send BEGIN on it first."],
  "25P02": ["Transaction", "The transaction has failed, because an earlier statement in it failed. Roll it back."]
}

const isUntrusted = (cause: unknown): boolean =>
  Predicate.hasProperty(cause, "code") && /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/.test(String(cause.code))

const rootRemedy = ". Name the CA that signed it, with sslrootcert=FILE in the URL."

const poolTimeout = "timeout exceeded when trying to connect"

const grantsRemedy =
  " Connect as a role that may do this. If this one should and has lost the right, `countersign migrate` applies infra/grants.sql, once infra/roles.sql has been run."

const checkpointRemedy = " The name of a confined reader's checkpoint starts with its role's name and a slash."

const remedyFor = (denial: string): string => {
  if (denial.startsWith("permission denied")) return grantsRemedy
  return /row-level security.*"checkpoints"/.test(denial) ? checkpointRemedy : ""
}

/** The driver's error is not kept: its `detail` can quote a row. */
export const toUnavailable = ({ stage, cause }: SqlFailure): Unavailable => {
  // A client that Countersign lent to a handler has explained its failure already.
  if (cause instanceof Unavailable) return cause
  const text = errorText(cause)
  if (stage === "transaction") return new Unavailable({ reason: "Transaction", message: text })
  if (stage === "connect" && text === poolTimeout) {
    const message = "No connection in the pool came free in time. Raise maxConnections, or end transactions sooner."
    return new Unavailable({ reason: "Unreachable", message })
  }
  if (stage === "connect" || neverRan(cause)) {
    return new Unavailable({
      reason: "Unreachable",
      message: `Cannot connect to the database: ${text}${isUntrusted(cause) ? rootRemedy : ""}`
    })
  }
  const state = sqlStateOf(cause)
  if (state === undefined || state.startsWith("08") || state.startsWith("57P") || endsSession(cause)) {
    const message = `The connection to the database was lost (${text}). A write in flight may have been committed.`
    return new Unavailable({ reason: "ConnectionLost", message })
  }
  if (state === "CS010") return new Unavailable({ reason: "Schema", message: text })
  // The text of a data exception, class 22, quotes the value.
  const why = state.startsWith("22") ? "a value is not valid for its type" : text
  const remedy = state === "42501" ? remedyFor(text) : ""
  const [reason, message] = known[state] ?? [
    "Statement",
    `The database refused a statement: ${why} (${state}).${remedy}`
  ]
  return new Unavailable({ reason, message })
}
