import { fold, Journal, type Loaded, type Projection, streamOf } from "@countersign/ledger"
import {
  type ActionTerms,
  derivedId,
  SelectedAction,
  stillSelected,
  type Timestamp,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"

// Each action has a stream of its own: a whole graph would not fit in an entry, and the history reads as a diff.
const Event = Schema.Union(
  Schema.TaggedStruct("Selected", { action: SelectedAction }),
  /** Without `withdrawn` it is from format 1, where any script with other tools caused one by accident. */
  Schema.TaggedStruct("Deselected", {
    withdrawn: Schema.optional(Schema.Literal(true)),
    comment: Schema.optional(Schema.String)
  })
)

const actionAfter = (event: typeof Event.Type): SelectedAction | undefined =>
  event._tag === "Selected" ? event.action : undefined

export const selectedActions: Projection<SelectedAction, typeof Event.Type> = {
  kind: "action",
  table: "selected_actions",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (_, event) => actionAfter(event),
  toRow: (action) => ({ deployment: action.deployment, action })
}

export type ActionKey = Pick<SelectedAction, "deployment" | "name" | "version">

const idOf = ({ deployment, name, version }: ActionKey): string => derivedId(deployment, name, version)

type RequestTerms = ActionTerms & Readonly<Record<"deployment" | "actionName" | "actionVersion", string>>

/** Reads the actions that deployments have published, for deciders in other processes. */
export class Deployments extends Effect.Service<Deployments>()("countersign/Deployments", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    // An event replaces the whole state, so the last one is enough.
    const load = (
      keys: ReadonlyArray<ActionKey>
    ): Effect.Effect<ReadonlyArray<Loaded<SelectedAction>>, Unavailable> => {
      const ids = keys.map(idOf)
      return Effect.map(journal.ends(ids.map((id) => streamOf(selectedActions, id))), (historyOf) =>
        ids.map((id) => fold(selectedActions, id, historyOf(streamOf(selectedActions, id))))
      )
    }

    const selected = (key: ActionKey): Effect.Effect<SelectedAction | undefined, Unavailable> =>
      Effect.map(load([key]), ([loaded]) => loaded?.state)

    /** From the projection, in order of deployment and name. Without a name, those of every deployment. */
    const list = (deployment?: string): Effect.Effect<ReadonlyArray<SelectedAction>, Unavailable> =>
      Effect.map(
        database.query<{ action: SelectedAction }>(
          `select action from countersign.selected_actions where deployment = coalesce($1, deployment)
           order by deployment, action ->> 'name', action ->> 'version'`,
          [deployment ?? null]
        ),
        (rows) => rows.map(({ action }) => action)
      )

    /** Whether a request's action is withdrawn or has other terms, now or at any moment after `time`. */
    const changedSince = (terms: RequestTerms, time: Timestamp): Effect.Effect<boolean, Unavailable> => {
      const id = idOf({ deployment: terms.deployment, name: terms.actionName, version: terms.actionVersion })
      const events = database.query<{ event: unknown }>(
        `select event from countersign.entries where stream = $1 and (occurred_at > $2 and event ?| array['action', 'withdrawn']
           or stream_version = (select max(stream_version) from countersign.entries where stream = $1))`,
        [streamOf(selectedActions, id), time]
      )
      return Effect.map(
        events,
        (rows) =>
          rows.length === 0 ||
          rows.some(({ event }) => !stillSelected(terms, actionAfter(selectedActions.decode(event))))
      )
    }

    return { load, selected, list, changedSince }
  })
}) {}
