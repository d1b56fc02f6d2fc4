import type { Entry } from "@countersign/model"

/** Payloads, events and details are left out: only what any reader of the entry sees at a glance is indexed. */
const indexed = [
  "id",
  "summary",
  "actionName",
  "targetType",
  "targetId",
  "principalId",
  "delegatedByPrincipalId",
  "routeOrToolName",
  "capabilityId",
  "approvalId",
  "delegationId",
  "sessionId",
  "apiTokenId",
  "correlationId",
  "causationActionId",
  "amendsActionId",
  "workflowRunId",
  "workflowStepId",
  "traceId"
] as const satisfies ReadonlyArray<keyof Entry>

// A UUID is one word. Scripts that are written without spaces give a word for each character.
const unspaced = String.raw`[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]`
const word = new RegExp(
  String.raw`([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|${unspaced}|[[\p{L}\p{N}\p{M}]--${unspaced}]+)(\*?)`,
  "gv"
)

/** Well under the 2 KiB that Postgres allows a word. */
const longestWord = 100

const split = (text: string): ReadonlyArray<readonly [word: string, isPrefix: boolean]> =>
  Array.from(
    text
      .normalize("NFKD")
      .replace(/[\u0300-\u036f]/g, "")
      .normalize("NFC")
      .toLowerCase()
      .replaceAll("ς", "σ")
      .matchAll(word),
    ([, found = "", star]) => [
      found.length > longestWord ? [...found].slice(0, longestWord).join("") : found,
      star === "*"
    ]
  )

/** Separated by spaces. */
export const wordsOf = (entry: Entry): string =>
  [...new Set(split(indexed.map((field) => entry[field] ?? "").join(" ")).map(([found]) => found))].join(" ")

/** A tsquery that wants every word, or undefined if there is none. A word holds no quote, so text is never syntax. */
export const tsqueryOf = (text: string): string | undefined =>
  [...new Set(split(text).map(([found, isPrefix]) => `'${found}'${isPrefix ? ":*" : ""}`))].join(" & ") || undefined
