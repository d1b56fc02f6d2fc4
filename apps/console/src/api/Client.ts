import type { Problem } from "@countersign/http/outline"
import { exactJson, parseExact } from "@countersign/model/plain"
import { stored, type Stored } from "../Stored.js"
import { doubt, messageOf } from "./Messages.js"
import { outline, routeOf } from "./Outline.js"
import type { Answer, Input, RouteName } from "./Types.js"

/** The half of a session that the page holds. It is worth nothing without the HttpOnly cookie. */
export const sessionKey: Stored = stored("session")

/** Its message is for the user. Its status is 0 if no answer came. */
export class RequestFailed extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly reason?: string,
    readonly field?: string,
    /** In the server's own words. */
    readonly detail: string = message
  ) {
    super(message)
  }
}

interface Parts {
  readonly path?: Readonly<Record<string, string>>
  readonly query?: Readonly<Record<string, unknown>>
  readonly body?: unknown
}

interface Options {
  readonly signal?: AbortSignal
  /** Sent in place of the session. */
  readonly token?: string
  readonly timeoutMillis?: number
}

const timeoutMillis = 30_000

/** These are posted, but to their reader they change nothing. */
const onlyRead: ReadonlyArray<RouteName> = [
  "approvals.review",
  "entries.readPayloads",
  "proofs.evidence",
  "reports.make",
  "signIn.open"
]

/** Relative to the page, so that it works under any prefix. */
const urlOf = (template: string, { path = {}, query = {} }: Parts): string => {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, String(one)]))
  const filled = template.replace(/:(\w+)/g, (_, name: string) => encodeURIComponent(path[name] ?? ""))
  return `.${filled}${pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : ""}`
}

const headersOf = ({ body }: Parts, { token }: Options): Record<string, string> => {
  const key = sessionKey.get()
  return {
    ...(body !== undefined && { "content-type": "application/json" }),
    ...(token === undefined ? key && { [outline.signInHeader]: key } : { authorization: `Bearer ${token}` }),
    [outline.consoleHeader]: "1"
  }
}

const failureOf = async (response: Response, changes: boolean): Promise<RequestFailed> => {
  // A proxy's own error page is no problem document.
  const problem = (await response.json().catch(() => null)) as Partial<Problem> | null
  const { status } = response
  return new RequestFailed(
    messageOf(status, problem, changes),
    status,
    problem?.reason,
    problem?.field,
    problem?.detail
  )
}

/** It rejects unless the answer is a success. */
export const send = async <Name extends RouteName>(
  name: Name,
  input: Input<Name>,
  options: Options = {}
): Promise<Response> => {
  const { method, path } = routeOf(name)
  const [parts, changes] = [input as Parts, method !== "GET" && !onlyRead.includes(name)]
  const response = await fetch(urlOf(path, parts), {
    method,
    headers: headersOf(parts, options),
    body: parts.body === undefined ? null : exactJson(parts.body),
    signal: AbortSignal.any([
      AbortSignal.timeout(options.timeoutMillis ?? timeoutMillis),
      ...(options.signal ? [options.signal] : [])
    ])
  }).catch(() => {
    throw new RequestFailed(`The server did not answer.${changes ? ` ${doubt}` : ""}`, 0)
  })
  if (!response.ok) throw await failureOf(response, changes)
  return response
}

export const call = async <Name extends RouteName>(
  name: Name,
  input: Input<Name>,
  options: Options = {}
): Promise<Answer<Name>> => {
  const response = await send(name, input, options)
  return (response.status === 204 ? undefined : parseExact(await response.text())) as Answer<Name>
}
