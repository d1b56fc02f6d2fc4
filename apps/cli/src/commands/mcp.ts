import { TokenService } from "@countersign/access"
import { Callers } from "@countersign/ledger"
import { contextOf, Identifier, type Refusal, type RequestContext } from "@countersign/model"
import { asService, loadConfig, servedToolsLayer, servingLayer, upstreamSources } from "@countersign/runtime"
import { reserveStdout, ServedTools, serveMcpStdio } from "@countersign/tools"
import { Duration, Effect } from "effect"
import { command, type Leaf } from "../Commands.js"
import { WrongUsage } from "../Failure.js"
import { durationFlag, flag, scopesFlag } from "../Flags.js"
import { chooseRules, servedRulesFlag } from "../ServedRules.js"

export const mcp: Leaf = command({
  name: "mcp",
  summary: "Serve the configured tools and the staff tools over MCP on stdio.",
  parameters: {
    scopes: scopesFlag("With --as, the scopes that the caller holds."),
    actorType: flag("actor-type", "NAME", "With --as: staff, for the staff tools.", Identifier),
    rules: servedRulesFlag,
    wait: durationFlag("wait", "How long a held call waits for its approval. By default it answers at once.")
  },
  details: "The caller is the token in COUNTERSIGN_TOKEN, or else --as agent:NAME. It ends when stdin closes.",
  run: ({ wait, rules, ...claims }, { operator, organizationId, config: path }) =>
    Effect.gen(function* () {
      const token = process.env.COUNTERSIGN_TOKEN?.trim()
      if (token && (operator ?? organizationId ?? claims.scopes ?? claims.actorType)) {
        const message = "COUNTERSIGN_TOKEN says who is calling. Leave out --as, --org, --scopes and --actor-type."
        return yield* new WrongUsage({ message })
      }
      // Other commands default to the OS user, in whose name an agent could approve.
      if (!token && !operator) {
        return yield* new WrongUsage({ message: "Say who is calling: set COUNTERSIGN_TOKEN, or give --as agent:NAME." })
      }
      if (wait !== undefined && Duration.greaterThan(wait, "7 days")) {
        return yield* new WrongUsage({ message: "--wait must be at most 7 days." })
      }
      // Before the configuration is loaded, since its code may print.
      const stdout = yield* reserveStdout
      const config = yield* chooseRules(rules, yield* loadConfig(path))

      yield* Effect.gen(function* () {
        const context: Effect.Effect<RequestContext, Refusal> = operator
          ? Effect.succeed({ ...contextOf(operator), ...claims, organizationId })
          : (yield* TokenService).authenticate(token ?? "")
        yield* Effect.flatMap(context, (yield* Callers).admit)
        const served = { extra: yield* upstreamSources(config), pendingApprovals: config.serve?.pendingApprovals }
        const source = yield* Effect.provide(ServedTools, servedToolsLayer(served))
        yield* serveMcpStdio({ source, context, wait, stdout })
      }).pipe(Effect.scoped, Effect.provide(servingLayer({ config })))
    }).pipe(Effect.scoped, asService("mcp"))
})
