import { type RequestContext, Unauthenticated, type Unavailable } from "@countersign/model"
import { Context, Effect, Layer } from "effect"
import { type JwtOptions, jwtVerifier } from "./Jwt.js"
import { idOfSecret } from "./Token.js"
import { TokenService } from "./TokenService.js"

/** By lower-case name. */
export type RequestHeaders = Readonly<Record<string, string | undefined>>

/** Who is calling over HTTP or MCP. A host that has its own sign-in provides this service itself. */
export class Authentication extends Context.Tag("countersign/Authentication")<
  Authentication,
  { readonly authenticate: (headers: RequestHeaders) => Effect.Effect<RequestContext, Unauthenticated | Unavailable> }
>() {}

/** Takes Countersign's own tokens from the Authorization header, and also JWTs if an issuer is given. */
export const bearerAuthentication = (jwt?: JwtOptions): Layer.Layer<Authentication, never, TokenService> =>
  Layer.effect(
    Authentication,
    Effect.gen(function* () {
      const tokens = yield* TokenService
      const verifyJwt = jwt && (yield* jwtVerifier(jwt))
      return {
        authenticate: ({ authorization = "" }) => {
          const [, credential] = /^bearer +(\S+)$/i.exec(authorization.trim()) ?? []
          if (credential === undefined) {
            return new Unauthenticated({ message: "Send a token in the header Authorization: Bearer TOKEN." })
          }
          return verifyJwt && idOfSecret(credential) === undefined
            ? verifyJwt(credential)
            : tokens.authenticate(credential)
        }
      }
    })
  )
