// Puts declared actions on record. A pattern stands for any number of them, so each is published when it is first used.
import { Deployments } from "@countersign/access"
import { publishActions } from "@countersign/approvals"
import type { Journal } from "@countersign/ledger"
import { canonicalJson, type SelectedAction, type Unavailable } from "@countersign/model"
import type { RuleSet } from "@countersign/rules"
import type { Database } from "@countersign/sql"
import { Context, Effect, Either, Scope } from "effect"
import { ActiveRules } from "../ActiveRules.js"
import { type declaredActions, deploymentOf, type RemoteOptions } from "./Declared.js"

type Services = ActiveRules | Database | Journal | Deployments

/** With `again`, the record is read even if this process has seen the action there. */
type Publish = (action: SelectedAction, again: boolean) => Effect.Effect<void, Unavailable>

export const makePublisher = (
  options: RemoteOptions,
  find: ReturnType<typeof declaredActions>
): Effect.Effect<Publish, Unavailable, Services> =>
  Effect.gen(function* () {
    const services = Context.omit(Scope.Scope)(yield* Effect.context<Services>()) as Context.Context<Services>
    const deployments = yield* Deployments
    const deployment = deploymentOf(options)
    const onRecord = new WeakSet<SelectedAction>()

    const publish = (actions: ReadonlyArray<SelectedAction>, complete: boolean): Effect.Effect<void, Unavailable> =>
      Effect.provide(publishActions({ deployment, actions, complete }), services)

    const follow = (set: RuleSet): Effect.Effect<ReadonlyArray<SelectedAction>, Unavailable> =>
      Effect.gen(function* () {
        const published = yield* deployments.list(deployment)
        const actions = published.flatMap(({ name }) => Either.getOrUndefined(find(set, name))?.action ?? [])
        if (published.length > 0) yield* publish(actions, options.named)
        return actions
      })
    yield* (yield* ActiveRules).serve(deployment, follow)

    return (action, again) =>
      !again && onRecord.has(action)
        ? Effect.void
        : Effect.gen(function* () {
            const published = yield* deployments.selected(action)
            if (canonicalJson(published ?? null) !== canonicalJson(action)) yield* publish([action], false)
            onRecord.add(action)
          })
  })
