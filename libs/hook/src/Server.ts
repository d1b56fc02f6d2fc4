// The gate as a server.
import { readFileSync } from "node:fs"
import type { IncomingMessage } from "node:http"
import { createRequire } from "node:module"
import { type Connection, httpTransport } from "@countersign/client"
import type { Gate } from "./Answer.js"
import { readText } from "./Streams.js"

export interface ServerSettings {
  readonly url?: string | undefined
  readonly tokenFile?: string | undefined
}

/** Any sign of a server rules out the database, so that half a setting never leads to rules of the caller's own. */
export const namesServer = ({ url, tokenFile }: ServerSettings): boolean =>
  Boolean(url || tokenFile || process.env.COUNTERSIGN_URL || process.env.COUNTERSIGN_TOKEN)

// Loading `fetch` takes as long as starting Node does, and `import` of node:http would load it too.
const fetch: NonNullable<Connection["fetch"]> = async (url, { method, headers, body, signal }) => {
  const { request } = createRequire(import.meta.url)(/^https/i.test(url) ? "node:https" : "node:http")
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    request(url, { method, headers, signal }, resolve)
      .on("error", reject)
      .end(body ?? undefined)
  )
  const status = response.statusCode as number
  return {
    status,
    ok: status === 200,
    headers: { get: (name) => response.headers[name]?.toString() ?? null },
    text: () => readText(response, "The server's answer")
  }
}

export const serverGate = ({ url, tokenFile }: ServerSettings): Gate => {
  const transport = httpTransport({ url, token: tokenFile && readFileSync(tokenFile, "utf8"), fetch })
  return {
    transport,
    receive: () => transport.post("/session/receive", {}),
    howToApprove: (id) => `A person decides at ${transport.linkTo(id)} .`
  }
}
