import { type TokenInput, TokenService } from "@countersign/access"
import type { CountersignConfig } from "countersign"
import { CountersignHttp } from "countersign/http"
import { Effect, Exit, type Layer, ManagedRuntime, Scope } from "effect"
import { onTestFinished } from "vitest"
import { type TestDatabase, testDatabase } from "./Databases.js"
import { user } from "./Harness.js"

type Services = Layer.Layer.Success<ReturnType<typeof CountersignHttp.layer>>

export interface TestToken {
  readonly id: string
  readonly secret: string
  readonly revoke: () => Promise<unknown>
}

export interface TestServer {
  readonly url: string
  readonly options: TestDatabase["options"]
  readonly run: <A, E>(effect: Effect.Effect<A, E, Services>) => Promise<A>
  /** It closes when the server stops. */
  readonly scope: Scope.Scope
  readonly stop: () => Promise<void>
  /** `who` is such as "user:maria". */
  readonly tokenFor: (who: string, more?: Partial<TokenInput>, organizationId?: string) => Promise<TestToken>
}

/** A server with a new database on a loopback port, until the test ends. */
export const startServer = async (config: CountersignConfig): Promise<TestServer> => {
  const { options } = await testDatabase()
  // Tests send bad tokens by the hundred.
  const serve = { failedSignInsPerMinute: 1e9, ...config.serve }
  const runtime = ManagedRuntime.make(CountersignHttp.layer({ ...options, config: { ...config, serve } }))
  const run = runtime.runPromise
  const scope = Effect.runSync(Scope.make())
  const stop = (): Promise<void> => Effect.runPromise(Scope.close(scope, Exit.void))
  onTestFinished(() => stop().then(runtime.dispose))
  const [http, tokens] = await run(Effect.all([CountersignHttp, TokenService]))
  const url = await run(Scope.extend(http.listen({ port: 0 }), scope))

  const tokenFor: TestServer["tokenFor"] = async (who, more, organizationId) => {
    const [type, ...name] = who.split(":")
    const principal = { type, id: name.join(":") } as TokenInput["principal"]
    const operator = user("operator", { organizationId })
    const { id, secret } = await run(tokens.create(operator, { principal, ...more }))
    return { id, secret, revoke: () => run(tokens.revoke(operator, { tokenId: id })) }
  }

  return { url, options, run, scope, stop, tokenFor }
}
