import { hasCode } from "./CountersignError.js"

export const sleep = (millis: number, signal?: AbortSignal): Promise<void> =>
  new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = (): void => (clearTimeout(timer), reject(signal?.reason))
    const timer = setTimeout(() => (signal?.removeEventListener("abort", abort), resolve()), millis)
    signal?.addEventListener("abort", abort, { once: true })
  })

/**
 * Repeats `send` through outages, and while a twin of the command runs, for `millis`. It never comes back sooner than
 * it was told to, and gives up at once if that would be too late.
 */
export const retrying = async <A>(send: () => Promise<A>, millis: number, signal?: AbortSignal): Promise<A> => {
  const end = performance.now() + millis
  for (let step = 100; ; step = Math.min(step * 2, 5000)) {
    signal?.throwIfAborted()
    try {
      return await send()
    } catch (error) {
      if (!hasCode(error, "UNAVAILABLE", "INTERNAL_ERROR", "IN_PROGRESS")) throw error
      const [told, left] = [(error.retryAfterSeconds ?? 0) * 1000, end - performance.now()]
      if (told >= left) throw error
      await sleep(Math.min(left, told + step * (0.5 + Math.random() / 2), 2 ** 31 - 1), signal)
    }
  }
}
