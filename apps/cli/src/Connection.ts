// Where a command that runs something here gets its claim: from a server, or from the database itself.
import {
  type Client,
  clientOver,
  CountersignError,
  createClient,
  type Persistence,
  type Transport
} from "@countersign/client"
import { namesServer } from "@countersign/hook"
import { contextOf, type Principal, type RequestContext } from "@countersign/model"
import {
  type CountersignConfig,
  loadConfig,
  type LocalServices,
  localTransport,
  servingLayer,
  unwrap
} from "@countersign/runtime"
import { Effect, Layer, Runtime, Schema, type Scope } from "effect"
import type { Common } from "./Commands.js"
import { type Failure, WrongUsage } from "./Failure.js"
import { flag, scopesFlag } from "./Flags.js"
import type { Values } from "./Parameters.js"
import { chooseRules, servedRulesFlag } from "./ServedRules.js"

export const connectionFlags = {
  url: flag("url", "URL", "The server. The default is COUNTERSIGN_URL.", Schema.NonEmptyString),
  rules: { ...servedRulesFlag, about: "Without a server: the rules, which declare the action." },
  scopes: scopesFlag("Without a server: the scopes that the caller holds.")
}
type Given = Values<typeof connectionFlags>

export interface ConnectionOptions extends Persistence {
  /** Who calls where there is neither a token nor --as. */
  readonly principal: Principal
}

const toServer = (
  { url, rules, scopes }: Given,
  { operator, organizationId, config }: Common,
  persistence: Persistence
): Effect.Effect<Client, WrongUsage | CountersignError> => {
  if (rules ?? scopes ?? operator ?? organizationId ?? config) {
    const message =
      "The server has the rules, and COUNTERSIGN_TOKEN says who is calling. Leave out --rules, --config, --as, --org " +
      "and --scopes. To open the database instead, leave out --url and unset COUNTERSIGN_URL and COUNTERSIGN_TOKEN."
    return new WrongUsage({ message })
  }
  return Effect.try({
    try: () => createClient({ url, ...persistence }),
    catch: (error) =>
      url !== undefined && error instanceof CountersignError && error.field === "url"
        ? new WrongUsage({ message: `--${error.message}` })
        : (error as CountersignError)
  })
}

/** The gate of this process, on its database. */
export const openTransport = (
  config: CountersignConfig,
  context: RequestContext
): Effect.Effect<Transport, Failure, Scope.Scope> =>
  Effect.gen(function* () {
    const services = yield* Layer.build(servingLayer({ config }))
    const run = Runtime.runPromiseExit(yield* Effect.provide(Effect.runtime<LocalServices>(), services))
    return localTransport(
      async (effect, signal) => unwrap(await run(effect, signal && { signal }), () => signal?.reason),
      () => context
    )
  })

const toDatabase = (
  { rules, scopes }: Given,
  { operator, organizationId, config: path }: Common,
  { principal, ...persistence }: ConnectionOptions
): Effect.Effect<Client, Failure, Scope.Scope> =>
  Effect.gen(function* () {
    const config = yield* chooseRules(rules, yield* loadConfig(path))
    const context = { ...contextOf(operator ?? principal), organizationId, scopes }
    return clientOver(yield* openTransport(config, context), persistence)
  })

export const connect = (
  given: Given,
  common: Common,
  options: ConnectionOptions
): Effect.Effect<Client, Failure | CountersignError, Scope.Scope> =>
  namesServer(given) ? toServer(given, common, options) : toDatabase(given, common, options)
