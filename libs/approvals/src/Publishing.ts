// The only writer of a deployment's actions. A change and the end of the requests that it outdates commit together.
import { type ActionKey, Deployments, selectedActions } from "@countersign/access"
import { advance, Callers, Journal, type Loaded, retryOnConflict, type VersionConflict } from "@countersign/ledger"
import {
  type Author,
  type AuthorizationDenied,
  canonicalJson,
  defaultOrganization,
  type InvalidInput,
  NotFound,
  type RequestContext,
  type SelectedAction,
  systemActor,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { supersedeOutdated } from "./Outdated.js"

type Services = Database | Journal | Deployments

const system = systemActor(defaultOrganization)

const record = (
  loaded: Loaded<SelectedAction>,
  verb: "selected" | "deselected",
  action: SelectedAction,
  author: Author,
  comment?: string
): Effect.Effect<void, Unavailable | VersionConflict, Journal> => {
  const entry = {
    ...author,
    // A deployment serves every organization.
    organizationId: defaultOrganization,
    actionName: `countersign.action.${verb}`,
    actionKind: "update",
    targetType: "deployment",
    targetId: action.deployment,
    summary: `${action.name} ${action.version} ${verb}`,
    event:
      verb === "selected"
        ? ({ _tag: "Selected", action } as const)
        : ({ _tag: "Deselected", withdrawn: true, ...(comment && { comment }) } as const)
  } as const
  return Effect.flatMap(Journal, (journal) => journal.commit(advance(selectedActions, loaded, [entry])))
}

const changing = <A, E>(
  deployment: string,
  change: Effect.Effect<A, E | VersionConflict, Services>
): Effect.Effect<A, Exclude<E, VersionConflict> | Unavailable, Services> =>
  Effect.flatMap(Database, (database) =>
    Effect.gen(function* () {
      // Two versions that start together must not leave a mixture of their graphs.
      yield* database.query("set transaction isolation level read committed")
      yield* database.lock(`publish/${deployment}`)
      return yield* Effect.zipLeft(change, supersedeOutdated(deployment))
    }).pipe(database.transaction, database.outside, retryOnConflict<A, E | Unavailable, Services>)
  )

export interface Publication {
  readonly deployment: string
  readonly actions: ReadonlyArray<SelectedAction>
  /** Whether these are all of the deployment's actions, so that any other is withdrawn. */
  readonly complete: boolean
}

/** Records how a process's actions differ from those that its deployment has. */
export const publishActions = ({
  deployment,
  actions,
  complete
}: Publication): Effect.Effect<void, Unavailable, Services> =>
  changing(
    deployment,
    Effect.gen(function* () {
      const deployments = yield* Deployments
      const sameAction = (a: ActionKey) => (b: ActionKey) => a.name === b.name && a.version === b.version
      // A tool that now performs another version of its action has changed that action, whoever else shares the name.
      const isReplaced = (old: SelectedAction): boolean =>
        complete || actions.some(({ tool, name }) => tool === old.tool && name === old.name)
      const gone = (yield* deployments.list(deployment)).filter(
        (old) => isReplaced(old) && !actions.some(sameAction(old))
      )
      for (const [at, loaded] of (yield* deployments.load([...actions, ...gone])).entries()) {
        const [action, old] = [actions[at], loaded.state]
        if (action !== undefined) {
          if (canonicalJson(action) !== canonicalJson(old ?? null)) yield* record(loaded, "selected", action, system)
        } else if (old !== undefined) {
          yield* Effect.logWarning(
            `Deployment ${deployment} no longer selects ${old.name} ${old.version}. If another service still does, give each its own deployment name.`
          )
          yield* record(loaded, "deselected", old, system)
        }
      }
    })
  ).pipe(traced("Deployments.publish"))

/** Withdraws one action in the caller's name, and returns it as it was. It is for operators, and checks no scope. */
export const withdrawAction = (
  context: RequestContext,
  { comment, ...key }: ActionKey & { readonly comment?: string | undefined }
): Effect.Effect<SelectedAction, AuthorizationDenied | InvalidInput | NotFound | Unavailable, Services | Callers> =>
  Effect.gen(function* () {
    const { actor } = yield* (yield* Callers).admit(context)
    return yield* changing(
      key.deployment,
      Effect.gen(function* () {
        const [loaded] = yield* (yield* Deployments).load([key])
        if (loaded?.state === undefined) {
          return yield* new NotFound({
            message: `Deployment ${key.deployment} has no action ${key.name} ${key.version}.`
          })
        }
        yield* record(loaded, "deselected", loaded.state, actor, comment)
        return loaded.state
      })
    )
  }).pipe(traced("Deployments.withdraw"))
