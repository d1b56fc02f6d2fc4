// Stands between remote callers and the servers, on loopback, and is as bad as a network can be.
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import type { Dice } from "./Dice.js"
import { anyUp, type Supervised } from "./Processes.js"

const mishaps = ["request lost", "request late", "answer lost"] as const

export interface Relay {
  readonly url: string
  /** The command of each report of success that was passed on. */
  readonly reported: ReadonlySet<string>
  /** How many there were of each. */
  readonly mishaps: Readonly<Record<string, number>>
  /** Kills the next server that gives a claim, whose caller then has to report to another. */
  readonly killAtClaim: () => Promise<void>
  /** While this is on, it answers some claims itself, as a server would that spoke before its commit. */
  readonly forge: (on: boolean) => void
  /** Once every late request has arrived. */
  readonly drained: () => Promise<unknown>
  readonly close: () => void
}

export const startRelay = async (servers: ReadonlyArray<Supervised>, dice: Dice): Promise<Relay> => {
  const [reported, counts, underWay] = [new Set<string>(), {} as Record<string, number>, new Set<Promise<unknown>>()]
  let [claims, forges, armed] = [0, false, undefined as (() => void) | undefined]

  const pass = async (path: string, authorization: string, body: string): Promise<Response> => {
    if (forges && path === "/v1/commands" && ++claims % 5 === 0) {
      return Response.json({ state: "claimed", commandId: "0".repeat(32), deadline: new Date(Date.now() + 3000) })
    }
    const [, commandId] = /^\/v1\/commands\/(.+)\/outcome$/.exec(path) ?? []
    if (commandId && JSON.parse(body).outcome === "succeeded") reported.add(commandId)
    const server = anyUp(servers, dice)
    const headers = { authorization, "content-type": "application/json" }
    const answer = await fetch(server.url + path, { method: "POST", headers, body })
    const said = await answer.text()
    if (armed && server.up() && JSON.parse(said).state === "claimed") {
      server.kill()
      armed = void armed()
    }
    return new Response(said, answer)
  }

  const server = createServer(async (request, response) => {
    const mishap = mishaps[dice.below(12)]
    if (mishap) counts[mishap] = (counts[mishap] ?? 0) + 1
    const relay = async (): Promise<void> => {
      const body = await text(request)
      if (mishap === "request lost") return
      // Its caller gives up and sends it again, and the two race.
      if (mishap === "request late") await sleep(dice.below(1000), response.destroy())
      const answer = await pass(String(request.url), String(request.headers.authorization), body)
      if (!mishap) response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text())
    }
    const relaying = relay().catch(() => {})
    underWay.add(relaying)
    await relaying
    underWay.delete(relaying)
    if (!response.writableEnded) response.destroy()
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    reported,
    mishaps: counts,
    killAtClaim: () => new Promise((done) => (armed = done)),
    forge: (on) => (forges = on),
    drained: () => Promise.all(underWay),
    close: () => server.close().closeAllConnections()
  }
}
