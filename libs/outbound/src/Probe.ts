import { once } from "node:events"
import { connect, isIP } from "node:net"
import { connect as connectTls } from "node:tls"
import { errorText, type Probe, Unavailable } from "@countersign/model"
import { Effect } from "effect"

/** Opens a connection and sends nothing, since a receiver may take any request for a delivery. */
export const probeUrl = (url: URL): Probe => {
  const isTls = url.protocol === "https:"
  const host = url.hostname.replace(/^\[|\]$/g, "")
  const address = { host, port: Number(url.port || (isTls ? 443 : 80)) }
  const remedy = "Check the url and the network. A private CA goes in NODE_EXTRA_CA_CERTS."
  return Effect.tryPromise({
    try: async (signal) => {
      const socket = isTls
        ? connectTls({ ...address, ...(isIP(host) === 0 && { servername: host }) })
        : connect(address)
      await once(socket, isTls ? "secureConnect" : "connect", { signal }).finally(() => socket.destroy())
      const how = isTls ? "with a valid certificate" : "without TLS"
      return { status: "ok", message: `${url.host} takes connections, ${how}. Nothing was sent.` } as const
    },
    catch: (error) =>
      new Unavailable({ reason: "Sink", message: `Cannot reach ${url.host}: ${errorText(error)}. ${remedy}` })
  })
}
