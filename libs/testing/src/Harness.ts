import type { DatabaseOptions } from "@countersign/sql"
import type { RequestContext } from "@countersign/model"
import { type CoreServices, type CountersignConfig, type CountersignServices, servingLayer } from "@countersign/runtime"
import { Effect, ManagedRuntime } from "effect"
import { onTestFinished } from "vitest"
import { testDatabase } from "./Databases.js"

type Services = CountersignServices | CoreServices

export interface Harness {
  /** Pass it to `start` again for a second process's view of the same database. */
  readonly database: DatabaseOptions
  readonly run: <A, E>(effect: Effect.Effect<A, E, Services>) => Promise<A>
  /** The error of an effect that has to fail. */
  readonly fail: <A, E>(effect: Effect.Effect<A, E, Services>) => Promise<E>
  readonly stop: () => Promise<void>
}

/** Every service, internal ones too, until the current test ends. */
export const start = async <R = never>(
  config: CountersignConfig<R> = {},
  given?: DatabaseOptions
): Promise<Harness> => {
  const database = given ?? (await testDatabase()).options
  const runtime = ManagedRuntime.make(servingLayer({ ...database, config }))
  const stop = (): Promise<void> => runtime.dispose()
  onTestFinished(stop)
  await runtime.runtime()
  return {
    database,
    run: (effect) => runtime.runPromise(effect),
    fail: (effect) => runtime.runPromise(Effect.flip(effect)),
    stop
  }
}

export const agent = (agentId = "a1", more: RequestContext = {}): RequestContext => ({
  callerType: "agent",
  agentId,
  ...more
})

export const user = (userId = "u1", more: RequestContext = {}): RequestContext => ({ userId, ...more })
