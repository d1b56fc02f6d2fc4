import { signInLifetime, SignIns } from "@countersign/access"
import { InvalidInput } from "@countersign/model"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { type Duration, Effect } from "effect"
import { api } from "../api/Api.js"
import { asProblem } from "../Problems.js"
import { cookieName, signInOf } from "../SignInCookie.js"
import type { Handlers } from "./Handler.js"

const setCookie = ({ originalUrl, headers }: HttpServerRequest, value: string, maxAge: Duration.DurationInput) =>
  HttpServerResponse.unsafeSetCookie(cookieName(new URL(originalUrl)), value, {
    maxAge,
    httpOnly: true,
    sameSite: "strict",
    // TLS ends in front of this server, and the page's origin is how it learns of it.
    secure: headers.origin?.startsWith("https:") === true
  })

export const signIn: Handlers<"signIn", SignIns> = HttpApiBuilder.group(api, "signIn", (handlers) =>
  Effect.map(SignIns, (signIns) =>
    handlers
      .handle("open", ({ request }) =>
        Effect.gen(function* () {
          const { authorization } = request.headers
          if (authorization === undefined || request.url !== "/v1/sign-in") {
            const message = "Send a token in the header Authorization to exactly /v1/sign-in."
            return yield* new InvalidInput({ field: "Authorization", message })
          }
          const { cookie, key } = yield* signIns.open(authorization)
          return HttpServerResponse.unsafeJson({ key }).pipe(setCookie(request, cookie, signInLifetime))
        }).pipe(asProblem)
      )
      .handle("close", ({ request }) =>
        Effect.gen(function* () {
          const signIn = signInOf(new URL(request.originalUrl), request.headers)
          if (signIn) yield* signIns.close(signIn)
          return HttpServerResponse.empty().pipe(setCookie(request, "", 0))
        }).pipe(asProblem)
      )
  )
)
