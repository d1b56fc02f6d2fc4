import { advance, fold, Journal, type Loaded, type Projection, retryOnConflict, streamOf } from "@countersign/ledger"
import {
  canonicalJson,
  defaultOrganization,
  derivedId,
  SelectedAction,
  systemActor,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"

// Each action has a stream of its own: a whole graph would not fit in an entry, and the history reads as a diff.
const Event = Schema.Union(
  Schema.TaggedStruct("Selected", { action: SelectedAction }),
  Schema.TaggedStruct("Deselected", {})
)

export const selectedActions: Projection<SelectedAction, typeof Event.Type> = {
  kind: "action",
  table: "selected_actions",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (_, event) => (event._tag === "Selected" ? event.action : undefined),
  toRow: (action) => ({ deployment: action.deployment, action })
}

export type ActionKey = Pick<SelectedAction, "deployment" | "name" | "version">

const idOf = ({ deployment, name, version }: ActionKey): string => derivedId(deployment, name, version)

/** The action graphs that deployments have published, for deciders in other processes. */
export class Deployments extends Effect.Service<Deployments>()("countersign/Deployments", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    // An event replaces the whole state, so the last one is enough.
    const load = (ids: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Loaded<SelectedAction>>, Unavailable> =>
      Effect.map(journal.ends(ids.map((id) => streamOf(selectedActions, id))), (historyOf) =>
        ids.map((id) => fold(selectedActions, id, historyOf(streamOf(selectedActions, id))))
      )

    const selected = (key: ActionKey): Effect.Effect<SelectedAction | undefined, Unavailable> =>
      Effect.map(load([idOf(key)]), ([loaded]) => loaded?.state)

    /** Records how `actions` differ from what the deployment last published. */
    const publish = (deployment: string, actions: ReadonlyArray<SelectedAction>): Effect.Effect<void, Unavailable> =>
      Effect.gen(function* () {
        // Two versions that start together must not leave a mixture of their graphs.
        yield* database.query("set transaction isolation level read committed")
        yield* database.lock(`publish/${deployment}`)
        const wanted = new Map(actions.map((action) => [idOf(action), action]))
        const rows = yield* database.query<{ id: string }>(
          "select id from countersign.selected_actions where deployment = $1",
          [deployment]
        )
        for (const loaded of yield* load([...new Set([...wanted.keys(), ...rows.map(({ id }) => id)])])) {
          const action = wanted.get(loaded.id)
          const subject = action ?? loaded.state
          if (subject === undefined || canonicalJson(action ?? null) === canonicalJson(loaded.state ?? null)) continue
          const verb = action === undefined ? "deselected" : "selected"
          if (action === undefined) {
            yield* Effect.logWarning(
              `Deployment ${deployment} no longer selects ${subject.name} ${subject.version}. If another service still does, give each its own deployment name.`
            )
          }
          const entry = {
            ...systemActor(defaultOrganization),
            actionName: `countersign.action.${verb}`,
            actionKind: "update",
            targetType: "deployment",
            targetId: deployment,
            summary: `${subject.name} ${subject.version} ${verb}`,
            event: action === undefined ? ({ _tag: "Deselected" } as const) : ({ _tag: "Selected", action } as const)
          } as const
          yield* journal.commit(advance(selectedActions, loaded, [entry]))
        }
      }).pipe(database.transaction, database.outside, retryOnConflict, traced("Deployments.publish"))

    return { selected, publish }
  })
}) {}
