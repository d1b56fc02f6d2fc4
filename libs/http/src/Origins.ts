export interface Origins {
  /** Names by which clients reach this server, without ports. Loopback names are always allowed. */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
  /** Origins of pages on other sites that may call it, such as `https://admin.example.com`. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined
}

const loopback = ["localhost", "127.0.0.1", "[::1]"]

const hostnameOf = (host: string): string | undefined =>
  /^([\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?$/.exec(host.toLowerCase())?.[1]

/** A page whose own name has been pointed at this machine sends that name, and is refused. */
export const allowsHost = ({ allowedHosts = [] }: Origins, host: string): boolean =>
  [...loopback, ...allowedHosts].some((allowed) => allowed.toLowerCase() === hostnameOf(host))

/** Another port on loopback is another site. */
export const allowsOrigin = ({ allowedOrigins = [] }: Origins, host: string, origin: string): boolean =>
  [`http://${host.toLowerCase()}`, `https://${host.toLowerCase()}`, ...allowedOrigins].includes(origin)
