import { TokenService } from "countersign"
import { CountersignHttp } from "countersign/http"
import { Console, Effect, type Scope } from "effect"
import { agent, manager } from "./Cast.js"

/** Serves the same tools to the reader's own client, with a token that ends when the example does. */
export const serving: Effect.Effect<void, unknown, CountersignHttp | TokenService | Scope.Scope> = Effect.gen(
  function* () {
    const http = yield* CountersignHttp
    const tokens = yield* TokenService
    const port = process.env.PORT ? Number(process.env.PORT) : undefined
    const url = yield* Effect.orElse(http.listen({ port }), () => http.listen({ port: 0 }))
    const { secret } = yield* Effect.acquireRelease(
      tokens.create(manager, {
        principal: { type: "agent", id: "your-agent" },
        scopes: agent.scopes,
        lifetime: "12 hours"
      }),
      ({ id }) => Effect.ignore(tokens.revoke(manager, id))
    )
    yield* Console.log(`
These tools are being served. Connect an MCP client with:

  URL     ${url}/mcp
  Header  Authorization: Bearer ${secret}

The same header works on the HTTP API, such as ${url}/v1/tools.`)
  }
)
