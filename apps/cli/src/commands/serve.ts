import { scopes as own, staff, TokenService } from "@countersign/access"
import { ToolActionPolicyGate } from "@countersign/actions"
import { BackgroundWorker } from "@countersign/jobs"
import { admitCaller, Identifier, inert, principalOf } from "@countersign/model"
import { asService, type CountersignConfig, loadConfig, loadServer, Port } from "@countersign/runtime"
import { Effect, type Scope } from "effect"
import { command, type Common, type Leaf } from "../Commands.js"
import type { Failure } from "../Failure.js"
import { flag } from "../Flags.js"
import { operatorContext } from "../Operator.js"
import { evenIfUnread, write } from "../Output.js"
import type { Values } from "../Parameters.js"
import { rulesOf } from "../RulesSource.js"
import { chooseRules, servedRulesFlag } from "../ServedRules.js"

const parameters = {
  host: flag("host", "ADDRESS", "The default is serve.host, or 127.0.0.1.", Identifier),
  port: flag("port", "N", "The default is serve.port, or 7420. With 0, the system picks one.", Port, (text) =>
    /^\d+$/.test(text) ? Number(text) : Number.NaN
  ),
  rules: servedRulesFlag
}

/** For the operator, who holds the database's credentials and so could make it anyway. It ends with the process. */
const consoleToken = (
  config: CountersignConfig,
  common: Common
): Effect.Effect<string, Failure, TokenService | ToolActionPolicyGate | Scope.Scope> =>
  Effect.gen(function* () {
    const [tokens, { actions }, operator] = yield* Effect.all([
      TokenService,
      ToolActionPolicyGate,
      operatorContext(common)
    ])
    const rules = config.rules === undefined ? [] : (yield* rulesOf(config)).rules
    const ofApprovers = [...actions, ...rules].flatMap(({ policy }) => policy?.approverScope ?? [])
    const { secret } = yield* Effect.acquireRelease(
      tokens.create(operator, {
        principal: principalOf((yield* admitCaller(operator)).actor),
        name: "dev console",
        actorType: staff,
        scopes: [...new Set([own.read, own.approve, own.payloads, own.operate, own.control, ...ofApprovers])],
        lifetime: "7 days"
      }),
      ({ id }) => Effect.ignore(tokens.revoke(operator, { tokenId: id }))
    )
    return secret
  })

const howToConnect = (url: string, signInUrl: string | undefined, scopes: ReadonlyArray<string>): string => `${
  signInUrl ? `\nOpen the console. This link signs you in once, within an hour:\n\n  ${signInUrl}\n` : ""
}
Make a token in another terminal, in this folder:

  TOKEN=$(npx countersign tokens create --for agent:dev${scopes.length > 0 ? ` --scopes '${inert(scopes.join(","))}'` : ""})

Give an MCP client the URL ${url}/mcp and the header "Authorization: Bearer $TOKEN", or try:

  curl -H "Authorization: Bearer $TOKEN" ${url}/v1/tools

The worker is running too. Press Ctrl-C to stop.
`

const run =
  (withWorker: boolean) =>
  ({ rules, ...address }: Values<typeof parameters>, common: Common): Effect.Effect<never, Failure> =>
    Effect.gen(function* () {
      const config = yield* chooseRules(rules, yield* loadConfig(common.config))
      const { CountersignHttp } = yield* Effect.promise(loadServer)
      return yield* Effect.gen(function* () {
        // The worker starts first so that it stops last, after the calls in flight.
        const work = withWorker ? yield* Effect.forkScoped((yield* BackgroundWorker).run) : Effect.never
        const http = yield* CountersignHttp
        const url = yield* http.listen(address)
        // A host's own authentication need not know our tokens.
        const signInUrl =
          withWorker && !config.serve?.authentication
            ? yield* http.signInLink(url, yield* consoleToken(config, common))
            : undefined
        yield* Effect.addFinalizer(() => Effect.log("Stopping once the calls in flight have finished."))
        const scopes = [...new Set((yield* ToolActionPolicyGate).actions.flatMap((action) => action.scopes))]
        const text = `Serving ${url}/v1, ${url}/mcp and the console at ${url}/\n${withWorker ? howToConnect(url, signInUrl, scopes) : ""}`
        yield* evenIfUnread(write(common.json ? `${JSON.stringify({ url, signInUrl })}\n` : text))
        return yield* work
      }).pipe(Effect.scoped, Effect.provide(CountersignHttp.layer({ config })))
    }).pipe(asService(withWorker ? "dev" : "serve"))

const details = "On SIGINT or SIGTERM it fails its readiness check, lets the calls in flight finish, and exits with 0."

export const serve: Leaf = command({
  name: "serve",
  summary: "Serve the HTTP API, MCP and the console. Run a worker beside it.",
  parameters,
  details,
  run: run(false)
})

export const dev: Leaf = command({
  name: "dev",
  summary: "Serve and work in one process, and say how to connect.",
  parameters,
  details,
  run: run(true)
})
