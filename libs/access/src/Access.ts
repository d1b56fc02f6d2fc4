import { Callers, Journal } from "@countersign/ledger"
import {
  admitCaller,
  type AuthorizationDenied,
  type Caller,
  decoder,
  type Draft,
  type InvalidInput,
  type RequestContext,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Context, Effect, Fiber, FiberSet, Layer, Schema } from "effect"
import { type Operation, operations } from "./Operations.js"
import { lacks } from "./Permission.js"
import { isRecorded, refusalEntry, type Refused } from "./Refusal.js"

type AccessError = AuthorizationDenied | InvalidInput | Unavailable

/** The context of a caller whom nobody vouches for, as every caller over the network is. */
export const enforced = (context: RequestContext): RequestContext => ({ ...context, enforceScopes: true })

/** The caller's transaction may hold the last connection, as on the embedded engine it always does. */
const waitInTransaction = "250 millis"

/** What every staff operation has in common. Its owner supplies the rest. */
export class Access extends Effect.Service<Access>()("countersign/Access", {
  scoped: Effect.gen(function* () {
    const [database, journal, callers] = yield* Effect.all([Database, Journal, Callers])
    const writing = yield* FiberSet.make()
    yield* Effect.addFinalizer(() =>
      Effect.ignore(Effect.timeout(Effect.interruptible(FiberSet.awaitEmpty(writing)), "5 seconds"))
    )

    /** Outside the caller's transaction, which a refusal usually rolls back. It stands even if it cannot be recorded. */
    const record = (entry: Draft): Effect.Effect<void> =>
      Effect.gen(function* () {
        const write = Effect.catchAll(journal.commit({ entries: [entry], writes: [] }), ({ message }) =>
          Effect.logWarning(`A refusal of ${entry.actionName} could not be recorded. ${message}`)
        )
        const written = Fiber.await(yield* FiberSet.run(writing, Effect.interruptible(database.outside(write))))
        yield* (yield* database.inTransaction)
          ? Effect.timeoutOption(Effect.interruptible(written), waitInTransaction)
          : written
      })

    /** A delegation that has ended is named in the entry. One that was never the caller's is not. */
    const unadmitted = (context: RequestContext, { reason }: Refused): Effect.Effect<Caller, AccessError> =>
      Effect.map(admitCaller(context), (caller) =>
        reason === "DelegationRevoked" || reason === "DelegationExpired"
          ? { ...caller, delegation: { id: String(context.delegationId), delegators: [] } }
          : caller
      )

    /**
     * Admits the caller, holds it to the operation's rule, runs `act`, and records a refusal by any of the three.
     * `input` is as it was given, and only its target's id is read. `isRequester` is asked if the rule is not met.
     */
    const perform = <A, E extends Refused, R>(
      operation: Operation,
      context: RequestContext,
      input: unknown,
      act: (caller: Caller) => Effect.Effect<A, E, R>,
      isRequester: (caller: Caller) => Effect.Effect<boolean, Unavailable> = () => Effect.succeed(false)
    ): Effect.Effect<A, E | AccessError, R> => {
      const rule = operations[operation]
      const refuse = (caller: Caller, error: Refused): Effect.Effect<void> =>
        isRecorded(error) ? record(refusalEntry(operation, caller, input, error)) : Effect.void
      const permitted = (caller: Caller): Effect.Effect<A, E | AccessError, R> => {
        const refusal = lacks(caller, rule)
        if (refusal === undefined) return act(caller)
        return Effect.flatMap(
          rule.orRequester ? isRequester(caller) : Effect.succeed(false),
          (exempt): Effect.Effect<A, E | AccessError, R> => (exempt ? act(caller) : refusal)
        )
      }
      return Effect.matchEffect(callers.admit(context), {
        onFailure: (error) =>
          Effect.flatMap(unadmitted(context, error), (caller) =>
            Effect.zipRight(refuse(caller, error), Effect.fail(error))
          ),
        onSuccess: (caller) => Effect.tapError(permitted(caller), (error) => refuse(caller, error))
      })
    }

    return { perform }
  })
}) {}

export interface AccessServiceShape {
  /**
   * Holds a caller to the scopes of an operation, whether or not its context has `enforceScopes`, and records a
   * refusal. Use it before a method that takes no context, such as a list, and give that method what it returns.
   */
  readonly authorize: (
    context: RequestContext,
    operation: Operation
  ) => Effect.Effect<{ readonly organizationId: string }, AccessError>
}

/** For a host that passes on the requests of callers whom it does not trust. */
export class AccessService extends Context.Tag("countersign/AccessService")<AccessService, AccessServiceShape>() {}

const decodeOperation = decoder(Schema.Literal(...(Object.keys(operations) as Array<Operation>)), "operation")

export const accessLayer: Layer.Layer<Access | AccessService, never, Database | Journal | Callers> = Layer.effect(
  AccessService,
  Effect.map(Access, ({ perform }): AccessServiceShape => ({
    authorize: (context, name) =>
      Effect.flatMap(decodeOperation(name), (operation) =>
        perform(operation, enforced(context), null, ({ actor }) =>
          Effect.succeed({ organizationId: actor.organizationId })
        )
      )
  }))
).pipe(Layer.provideMerge(Access.Default))
