import { errorText, readAtMost, Unavailable } from "@countersign/model"
import { Duration, Effect, Either, Predicate } from "effect"

export interface Answer {
  readonly status: number
  readonly body: Buffer
}

export interface SendOptions {
  /** For the whole exchange. The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
  /** Which are answers and not failures, beside 2xx. */
  readonly accept?: ((answer: Answer) => boolean) | undefined
  /** Sentences to add to a failure. They reach logs and the console, so they must not quote the body. */
  readonly explain?: ((answer: Answer) => string | undefined) | undefined
  /** Of the answer's body. The default is 64 KiB, and the rest is dropped. */
  readonly mostBytes?: number | undefined
}

export const defaultTimeout: Duration.DurationInput = "30 seconds"

const failure = (message: string, retryAfterSeconds?: number): Unavailable =>
  new Unavailable({ reason: "Sink", message, ...(retryAfterSeconds !== undefined && { retryAfterSeconds }) })

/** The URL is not quoted: its path may be the secret, as in a Slack webhook. */
export const checkUrl = (name: string, text: string): Either.Either<URL, string> => {
  const url = URL.parse(text)
  if (url === null || !/^https?:$/.test(url.protocol)) return Either.left(`${name} must be an http or https URL.`)
  return url.username || url.password ? Either.left(`${name} must not hold a user or password.`) : Either.right(url)
}

const retryAfterOf = (header: string | null): number | undefined => {
  const seconds = /^\d+$/.test(header ?? "")
    ? Number(header)
    : Math.ceil((Date.parse(header ?? "") - Date.now()) / 1000)
  return seconds >= 0 ? Math.min(seconds, Duration.toSeconds("1 hour")) : undefined
}

/**
 * One attempt at a request. A redirect is a failure, since following it would hand entries to another host. A failure
 * names only the host, and carries `Retry-After`, up to an hour, as `retryAfterSeconds`.
 */
export const send = (url: URL, init: RequestInit, options: SendOptions = {}): Effect.Effect<Answer, Unavailable> => {
  const { timeout = defaultTimeout, accept, explain, mostBytes = 64 * 1024 } = options
  return Effect.tryPromise({
    try: async (signal) => {
      const response = await fetch(url, { ...init, redirect: "manual", signal })
      return { response, body: await readAtMost(response.body ?? [], mostBytes) }
    },
    // An error with no cause is about the request itself, and may quote a header.
    catch: (error) =>
      failure(
        Predicate.hasProperty(error, "cause")
          ? `Cannot reach ${url.host}: ${errorText(error.cause)}`
          : `A request to ${url.host} could not be made. Check its headers.`
      )
  }).pipe(
    Effect.timeoutFail({
      duration: timeout,
      onTimeout: () => failure(`${url.host} did not answer within ${Duration.format(timeout)}.`)
    }),
    Effect.flatMap(({ response: { ok, status, headers }, body }) => {
      const answer = { status, body }
      if (ok || accept?.(answer)) return Effect.succeed(answer)
      const message = [`${url.host} answered with status ${status}.`, explain?.(answer)].filter(Boolean).join(" ")
      return failure(message, retryAfterOf(headers.get("retry-after")))
    })
  )
}
