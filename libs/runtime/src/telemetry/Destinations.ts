import { Either } from "effect"

export type Environment = Readonly<Record<string, string | undefined>>

export interface Destination {
  readonly url: string
  readonly protocol: "http/protobuf" | "http/json"
}

/**
 * Where the OTEL_* variables send a signal, or why they cannot be followed. The SDK is always handed this URL, since
 * it sends to localhost when its own reading of them finds none, or a malformed one.
 */
export const destinationOf = (
  signal: "traces" | "metrics",
  env: Environment
): Either.Either<Destination | undefined, string> => {
  const upper = signal.toUpperCase()
  const read = (name: string): string => env[name]?.trim() ?? ""
  const variableFor = (setting: string): string =>
    read(`OTEL_EXPORTER_OTLP_${upper}_${setting}`)
      ? `OTEL_EXPORTER_OTLP_${upper}_${setting}`
      : `OTEL_EXPORTER_OTLP_${setting}`

  const exporters = (read(`OTEL_${upper}_EXPORTER`) || "otlp").toLowerCase().split(/\s*,\s*/)
  const endpoint = variableFor("ENDPOINT")
  if (read("OTEL_SDK_DISABLED").toLowerCase() === "true" || exporters.includes("none") || !read(endpoint)) {
    return Either.right(undefined)
  }
  if (!exporters.includes("otlp")) return Either.left(`OTEL_${upper}_EXPORTER must be otlp or none.`)
  const url = URL.parse(read(endpoint))
  if (url === null || !/^https?:$/.test(url.protocol)) return Either.left(`${endpoint} must be an http or https URL.`)
  if (!endpoint.includes(upper)) url.pathname = `${url.pathname.replace(/\/$/, "")}/v1/${signal}`
  const protocol = read(variableFor("PROTOCOL")) || "http/protobuf"
  return protocol === "http/protobuf" || protocol === "http/json"
    ? Either.right({ url: url.href, protocol })
    : Either.left(`${variableFor("PROTOCOL")} must be http/protobuf or http/json.`)
}
