// What a side sends to Postgres, as its driver sees it.
import { setTimeout as sleep } from "node:timers/promises"
import type pg from "pg"

export interface Sent {
  readonly client: pg.Client
  readonly query: pg.QueryConfig<Array<unknown>>
}

const watched = new Set<typeof pg.Client>()
let sent: Array<Sent> | undefined

/** The wrapper stays for good. Putting it on and off would make V8 throw away the code that it had warmed up. */
const watch = (Client: typeof pg.Client): void => {
  if (watched.has(Client)) return
  watched.add(Client)
  const original = Client.prototype.query
  Client.prototype.query = function (this: pg.Client, ...args: [string | Sent["query"], unknown?]) {
    if (sent !== undefined) {
      const [first, values] = args
      const query = { ...(typeof first === "string" ? { text: first } : first) }
      sent.push({ client: this, query: Array.isArray(values) ? { ...query, values } : query })
    }
    return Reflect.apply(original, this, args)
  } as typeof original
}

/** The statements that go through `Client` while `work` runs, in order. Nothing else may be using the driver. */
export const sentDuring = async (
  Client: typeof pg.Client,
  work: () => Promise<unknown>
): Promise<ReadonlyArray<Sent>> => {
  watch(Client)
  const found = (sent = Array<Sent>())
  await work().finally(() => (sent = undefined))
  return found
}

/** How many statements a second go through `Client`, over some seconds. */
export const statementRate = async (Client: typeof pg.Client, seconds: number): Promise<number> => {
  const started = performance.now()
  const found = await sentDuring(Client, () => sleep(seconds * 1000))
  return (found.length * 1000) / (performance.now() - started)
}
