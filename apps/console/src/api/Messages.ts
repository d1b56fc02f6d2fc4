// The API's refusals are written for programmers: they name fields, headers and keys. These are for the page's reader.
import type { Problem } from "@countersign/http/outline"
import { localTime } from "../ui/Time.js"
import { inWords } from "../ui/Words.js"

/** For a change whose answer was lost. */
export const doubt = "It may have gone through all the same, so check before you try again."

const askOperator = "Whoever runs the server can find the cause in its log."

const outages: Readonly<Record<string, string>> = {
  Unreachable: "The server cannot reach its database. Try again in a moment.",
  Contention: "The database was too busy, and nothing was changed. Try again.",
  Draining: "The server is restarting, and nothing was changed. Try again in a moment.",
  Schema: `The server and its database are of different versions. ${askOperator}`,
  Key: `The server lacks a key that it needs for this. ${askOperator}`,
  Sink: `The server cannot reach a store that it needs for this. ${askOperator}`,
  Rewound: "The database has gone back to an earlier state. An operator has to run countersign recover.",
  Unsealed: "This is not sealed yet. A running worker seals each entry within seconds."
}

const refusals: Readonly<Record<string, string>> = {
  ActorTypeNotAllowed: "Only staff may do this, and your sign-in does not have the actor type staff.",
  AlreadyResolved: "What happened to this command is already on record, so your answer was not added.",
  HostNotAllowed: "The server does not answer at this address. Whoever runs it can add it to serve.allowedHosts.",
  OriginNotAllowed: "The server takes no changes from this address. Whoever runs it can add it to serve.allowedOrigins."
}

const lookUp = (table: Readonly<Record<string, string>>, reason = ""): string | undefined =>
  Object.hasOwn(table, reason) ? table[reason] : undefined

/** "leaseGeneration must be…" becomes "“Lease generation” must be…". */
const withLabel = (detail: string, field: string | undefined): string =>
  field && detail.startsWith(`${field} `)
    ? `“${inWords(field.replace(/\W.*/, ""))}”${detail.slice(field.length)}`
    : detail

/** A sentence of the server's, with its times in the browser's zone. */
export const readable = (detail: string): string =>
  detail
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, localTime)
    .replace(/^This needs the scope /, "Your sign-in does not allow this. It needs the scope ")
    .replace(
      /^(There is no .*) in this organization\./,
      "$1. Check the link, and that you are in the right organization."
    )

/** `problem` is null for a proxy's own error page. `changes` says whether the request could have changed anything. */
export const messageOf = (status: number, problem: Partial<Problem> | null, changes: boolean): string => {
  const inDoubt = (words: string): string => (changes ? `${words} ${doubt}` : words)
  if (status === 413) return "That is too much to send. Shorten it, and try again."
  if (problem?.detail === undefined) {
    return status >= 500
      ? inDoubt(`The server cannot be reached just now (status ${status}).`)
      : `Something between you and the server turned this down (status ${status}).`
  }
  const { code, reason, detail, field } = problem
  if (code === "INTERNAL_ERROR") return inDoubt(`The server ran into a fault. ${askOperator}`)
  if (reason === "ConnectionLost") return inDoubt("The server lost its connection to the database.")
  if (code === "UNAVAILABLE") return lookUp(outages, reason) ?? readable(detail)
  return lookUp(refusals, reason) ?? readable(withLabel(detail, field))
}
