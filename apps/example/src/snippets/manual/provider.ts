import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"

/** A payment provider on loopback. How it answers depends on the payment's id. */
export const startProvider = async (): Promise<{ url: string; close: () => void }> => {
  const seen = new Set<unknown>()
  const server = createServer(({ url, headers }, response) => {
    const key = headers["idempotency-key"]
    const first = !seen.has(key)
    seen.add(key)
    if (url === "/payments/silent/refunds") return
    const status = key === undefined ? 400 : url === "/payments/closed/refunds" ? 422 : first ? 429 : 200
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ refundId: "re_1" }))
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections()
  }
}
