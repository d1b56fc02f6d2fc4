import { type TokenInput, TokenService } from "countersign"
import { CountersignHttp } from "countersign/http"
import { Console, Effect, type Scope } from "effect"
import { accountant, agent, manager } from "./Cast.js"

const forConsole = ["read", "approve", "payloads", "operate"].map((scope) => `action-ledger:${scope}`)

/** Serves the same tools to the reader's own client, and gives a link to the console. Both tokens end with the example. */
export const serving: Effect.Effect<string, unknown, CountersignHttp | TokenService | Scope.Scope> = Effect.gen(
  function* () {
    const http = yield* CountersignHttp
    const tokens = yield* TokenService
    const port = process.env.PORT ? Number(process.env.PORT) : undefined
    const url = yield* Effect.orElse(http.listen({ port }), () => http.listen({ port: 0 }))
    const lend = (input: TokenInput) =>
      Effect.acquireRelease(tokens.create(manager, { ...input, lifetime: "12 hours" }), ({ id }) =>
        Effect.ignore(tokens.revoke(manager, { tokenId: id }))
      )
    const { secret } = yield* lend({ principal: { type: "agent", id: "your-agent" }, scopes: agent.scopes })
    const reader = yield* lend({
      principal: { type: "user", id: "you" },
      actorType: "staff",
      scopes: [...forConsole, ...(accountant.scopes ?? [])]
    })
    yield* Console.log(`
These tools are being served. Connect an MCP client with:

  URL     ${url}/mcp
  Header  Authorization: Bearer ${secret}

The same header works on the HTTP API, such as ${url}/v1/tools.`)
    return yield* http.signInLink(url, reader.secret)
  }
)
