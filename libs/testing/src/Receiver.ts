import { once } from "node:events"
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"

export interface Received {
  readonly path: string
  readonly headers: IncomingHttpHeaders
  readonly body: string
}

export const webhookSecret = `whsec_${Buffer.from("a secret that is only for tests").toString("base64")}`

/** An HTTP server on loopback that keeps what it is sent, until the test ends. By default it answers 200. */
export const receiver = async (
  answer: (response: ServerResponse, request: Received) => unknown = (response) => response.end()
): Promise<{ readonly url: string; readonly received: ReadonlyArray<Received> }> => {
  const received: Array<Received> = []
  const server = createServer((request, response) =>
    text(request).then(
      (body) => {
        const kept = { path: request.url ?? "", headers: request.headers, body }
        received.push(kept)
        answer(response, kept)
      },
      () => response.destroy()
    )
  ).listen(0, "127.0.0.1")
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server, "listening")
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, received }
}
