import { isLinkCode, type RequestHeaders, type SignInSecret, type SignIns } from "@countersign/access"
import type { Unauthenticated, Unavailable } from "@countersign/model"
import { parseHeader } from "@effect/platform/Cookies"
import { Effect } from "effect"
import { signInHeader } from "./api/SignIn.js"

/** Browsers share cookies between a host's ports, and two servers on one machine must not sign each other out. */
export const cookieName = ({ port }: URL): string => `countersign${port && `_${port}`}`

/**
 * The cookie counts only with its key, which the page keeps where no other origin can read it. So another site cannot
 * forge a request, and a server on another port of this host, which is sent the cookie, cannot use it.
 */
export const signInOf = (url: URL, headers: RequestHeaders): SignInSecret | undefined => {
  const key = headers[signInHeader]
  return key === undefined ? undefined : { cookie: parseHeader(headers.cookie ?? "")[cookieName(url)] ?? "", key }
}

/** The Authorization header of a request, or the one that its sign-in or its sign-in link stands for. */
export const authorizationOf = (
  signIns: SignIns,
  method: string,
  url: URL,
  headers: RequestHeaders
): Effect.Effect<string | undefined, Unauthenticated | Unavailable> => {
  const asSent = Effect.succeed(headers.authorization)
  // A sign-in cannot open another, and so outlive itself.
  if (method === "POST" && url.pathname === "/v1/sign-in") {
    const code = headers.authorization?.replace(/^bearer +/i, "") ?? ""
    return isLinkCode(code) ? signIns.redeem(code) : asSent
  }
  const signIn = url.pathname.startsWith("/v1/") ? signInOf(url, headers) : undefined
  return signIn ? signIns.resume(signIn) : asSent
}
