import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, route } from "./Route.js"
import { Text } from "./Shared.js"

/** Beside the cookie, a browser sends the `key` that it was given in this header. */
export const signInHeader = "countersign-session"

const access = "authenticated"

// A cookie with no Path is for the folder of the URL that set it. Here that is /v1, under any prefix, and not /mcp.
export const signIn = HttpApiGroup.make("signIn")
  .add(
    route("open", "POST", "/sign-in", {
      access,
      summary: `Exchange the token for a cookie, and a key to send with it as the header ${signInHeader}`,
      repeats: true
    }).addSuccess(Schema.Struct({ key: Text }))
  )
  .add(route("close", "POST", "/sign-out", { access, summary: "End the session of this cookie" }))
  .middleware(Authorization)
