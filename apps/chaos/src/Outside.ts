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
  /** The webhook's next post is refused, or else is kept and never answered. */
  readonly failWebhook: (how: "refuse" | "hang up") => void
  readonly close: () => void
}

/** The world beyond the database: a post office, and a webhook's receiver. */
export const startOutside = async (): Promise<Outside> => {
  const [letters, parcels, posted] = [Array<string>(), Array<Parcel>(), Array<Entry>()]
  let failure: Parameters<Outside["failWebhook"]>[0] | undefined

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => undefined)
    if (body === undefined) return
    if (request.url !== "/webhook") {
      if (request.url === "/letters") letters.push(body)
      else parcels.push(JSON.parse(body))
      // Long enough for a kill to fall between the effect and its record.
      return response.end(await sleep(150, "sent"))
    }
    const how = failure
    failure = undefined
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
    failWebhook: (how) => (failure = how),
    close: () => server.close().closeAllConnections()
  }
}
