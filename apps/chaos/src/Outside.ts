import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import type { Entry } from "countersign"

export type Parcel = Readonly<{ key: string; commandId: string }>

export interface Outside {
  readonly url: string
  /** The key of each letter, as often as it was sent. */
  readonly letters: ReadonlyArray<string>
  readonly parcels: ReadonlyArray<Parcel>
  readonly posted: ReadonlyArray<Entry>
  /** Resolves at the webhook's next post, which is refused, or else is kept and never answered. */
  readonly failWebhook: (how: "refuse" | "hang up") => Promise<void>
  /** Does something to whoever makes the next such request, while it waits for the answer. */
  readonly ambush: <A>(path: "/webhook" | "/stall", act: (pid: number) => A) => Promise<A>
  readonly close: () => void
}

/** The world beyond the database: a post office, and a webhook's receiver. */
export const startOutside = async (): Promise<Outside> => {
  const [letters, parcels, posted] = [Array<string>(), Array<Parcel>(), Array<Entry>()]
  let failure: Readonly<{ how: Parameters<Outside["failWebhook"]>[0]; done: () => void }> | undefined
  const ambushes = new Map<string, (pid: number) => void>()

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined)
    if (body === undefined) return
    const { pathname, searchParams } = new URL(String(request.url), "http://outside")
    ambushes.get(pathname)?.(Number(searchParams.get("pid")))
    ambushes.delete(pathname)
    if (pathname === "/stall") return response.end()
    if (pathname !== "/webhook") {
      if (pathname === "/letters") letters.push(body)
      else parcels.push(JSON.parse(body))
      // Long enough for a kill to fall between the effect and its record.
      return response.end(await sleep(150, "sent"))
    }
    const how = failure?.how
    failure = void failure?.done()
    if (how === "refuse") return response.writeHead(503).end()
    posted.push(...JSON.parse(body).entries)
    return how === "hang up" ? response.destroy() : response.end()
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    letters,
    parcels,
    posted,
    failWebhook: (how) => new Promise((done) => (failure = { how, done })),
    ambush: (path, act) => new Promise((done) => ambushes.set(path, (pid) => done(act(pid)))),
    close: () => server.close().closeAllConnections()
  }
}
