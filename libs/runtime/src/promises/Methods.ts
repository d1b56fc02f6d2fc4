import type { RequestContext } from "@countersign/model"
import { type Context, Effect, Record } from "effect"
import type { Run } from "./Bridge.js"
import { withTrace } from "./Trace.js"

/** A service whose methods return promises. A member that is a bare effect becomes a method without arguments. */
export type Promised<Service> = {
  readonly [K in keyof Service]: Service[K] extends (...args: infer Args) => Effect.Effect<infer A, unknown>
    ? (...args: Args) => Promise<A>
    : Service[K] extends Effect.Effect<infer A, unknown>
      ? () => Promise<A>
      : never
}

/** `context`: the first argument is a request context, which gets the caller's trace. */
type Kind<Method> = Method extends (context: RequestContext, ...rest: never) => unknown ? "context" | "plain" : "plain"

type Member = Effect.Effect<unknown, unknown> | ((...args: ReadonlyArray<unknown>) => Effect.Effect<unknown, unknown>)

/** Offers the named methods of a service, and no others. */
export const promised = <Id, Service, Name extends keyof Service & string>(
  run: Run<NoInfer<Id>>,
  tag: Context.Tag<Id, Service>,
  methods: { readonly [K in Name]: Kind<NoInfer<Service>[K]> }
): Promised<Pick<Service, Name>> =>
  Record.map(methods as Record<Name, string>, (kind, name) => (...given: ReadonlyArray<unknown>) => {
    const args = kind === "context" ? [withTrace(given[0]), ...given.slice(1)] : given
    return run(
      Effect.flatMap(tag, (service) => {
        const member = service[name] as Member
        return Effect.isEffect(member) ? member : member(...args)
      })
    )
  }) as Promised<Pick<Service, Name>>
