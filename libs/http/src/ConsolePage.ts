import { readdir, readFile } from "node:fs/promises"
import { extname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { gzipSync } from "node:zlib"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Effect } from "effect"
import { problem, problemResponse } from "./Problems.js"

// The build puts the page next to its code. A bundler would take `new URL` for a file that it must carry.
const pathOf = (name: string): string =>
  join(fileURLToPath(import.meta.url), import.meta.url.endsWith(".ts") ? "../../../../dist" : "..", "console", name)

const types: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml"
}

const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy to make one, no text can become markup.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'"
].join("; ")

const guards = {
  "content-security-policy": policy,
  "x-frame-options": "DENY",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  vary: "accept-encoding"
}

type Responses = Readonly<Record<"plain" | "gzip", HttpServerResponse.HttpServerResponse>>

const load = async (name: string, caching: string): Promise<Responses> => {
  const bytes = await readFile(pathOf(name))
  const contentType = types[extname(name)] ?? "application/octet-stream"
  const headers = { ...guards, "cache-control": caching }
  return {
    plain: HttpServerResponse.uint8Array(bytes, { contentType, headers }),
    gzip: HttpServerResponse.uint8Array(gzipSync(bytes), {
      contentType,
      headers: { ...headers, "content-encoding": "gzip" }
    })
  }
}

/** By path. A request's own path never reaches the file system. */
const loadAll = async (): Promise<ReadonlyMap<string, Responses>> => {
  const files = new Map([["/", await load("index.html", "no-store")]])
  for (const name of await readdir(pathOf("assets"))) {
    // Its name holds a hash of its contents.
    files.set(`/assets/${name}`, await load(`assets/${name}`, "max-age=31536000, immutable"))
  }
  return files
}

export const isPageRequest = ({ method, url }: Pick<HttpServerRequest, "method" | "url">): boolean =>
  (method === "GET" || method === "HEAD") && /^\/($|\?|assets\/)/.test(url)

export type ConsolePage = (request: HttpServerRequest) => Effect.Effect<HttpServerResponse.HttpServerResponse>

const notFound = (detail: string): HttpServerResponse.HttpServerResponse =>
  problemResponse(problem(404, "NOT_FOUND", detail))

/** The console's files, which hold nothing of the ledger and so need no token. They are read on the first visit. */
export const consolePage: Effect.Effect<ConsolePage> = Effect.map(
  Effect.cached(Effect.uninterruptible(Effect.tryPromise(loadAll))),
  (files) =>
    ({ url, headers }) =>
      Effect.match(files, {
        onFailure: () =>
          notFound(
            "The console's files are not beside the server's. Copy countersign/dist/console next to a bundle, or in a clone run npm run build."
          ),
        onSuccess: (found) =>
          found.get(url.replace(/\?.*/s, ""))?.[/\bgzip\b/.test(headers["accept-encoding"] ?? "") ? "gzip" : "plain"] ??
          notFound("The console has no such file. Reload the page.")
      })
)
