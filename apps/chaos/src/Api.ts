// Requests to the servers' HTTP API.
import { setTimeout as sleep } from "node:timers/promises"
import type { Dice } from "./Dice.js"
import { anyUp, type Supervised } from "./Processes.js"
import type { World } from "./World.js"

export type Request = Readonly<{ token: string; path: string; body: object; key?: string }>

export interface Answer {
  readonly code?: string
  readonly approvalId?: string
  readonly entryId?: string
  readonly entry?: { readonly id: string; readonly occurredAt: string }
}

const passing = new Set(["UNAVAILABLE", "IN_PROGRESS"])

/** It has no time limit: a server that sees its client hang up stops waiting too, which would hide a hang. */
export const postTo = (server: Supervised, { token, path, body, key }: Request): Promise<Answer | undefined> =>
  fetch(`${server.url}/v1${path}`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      ...(key && { "idempotency-key": key })
    },
    body: JSON.stringify(body)
  })
    .then((response) => response.json() as Promise<Answer>)
    .catch(() => undefined)

/** The answer, if it is a final one. A request that a suspended server has is left there, to run when that wakes. */
export const askOnce = async (server: Supervised, request: Request): Promise<Answer | undefined> => {
  const answer = await Promise.race([postTo(server, request), server.suspended()])
  return passing.has(answer?.code ?? "") ? undefined : answer
}

/** Repeats a request, to any server, until it has a final answer. */
export const ask = async ({ servers, patienceMillis }: World, dice: Dice, request: Request): Promise<Answer> => {
  for (const giveUpAt = performance.now() + patienceMillis; performance.now() < giveUpAt; await sleep(200)) {
    const answer = await askOnce(anyUp(servers, dice), request)
    if (answer) return answer
  }
  return { code: "NO_ANSWER" }
}
