// What each side of the comparison has to do, and the work that all of them are given.
import type pg from "pg"

export const writes = ["append", "created", "gate", "approval"] as const
export const reads = ["timeline", "newest", "middle"] as const
export const pageRows = 50
export const connections = 16

export type Write = (organizationId: string, id: string) => Promise<unknown>

export interface Contender {
  readonly pool: pg.Pool
  /** Its driver's, for counting statements. */
  readonly Client: typeof pg.Client
  /** The table of entries, and any others that hold a part of one. */
  readonly tables: readonly [entries: string, ...others: ReadonlyArray<string>]
  /** Each ends with one entry of that action whose status is `succeeded`. */
  readonly writes: Record<(typeof writes)[number], Write>
  /** Each gives the summaries, or the ids, of one page of the history. */
  readonly reads: Partial<Record<(typeof reads)[number], () => Promise<ReadonlyArray<unknown>>>>
  /** Adds rows `from` to `to` of the history by SQL, and finds the cursor of the middle page. */
  readonly fill?: (from: number, to: number) => Promise<void>
  readonly close: () => Promise<void>
}

export const entry = (organizationId: string, id: string) =>
  ({
    organizationId,
    actionName: "append",
    actionVersion: "v1",
    actionKind: "update",
    status: "succeeded",
    evaluatedRisk: "low",
    principalType: "agent",
    principalId: "bench",
    targetType: "thing",
    targetId: id,
    summary: "Changed the thing's name.",
    mutationDetail: { reversalKind: "none" }
  }) as const

export const agent = (organizationId: string) => ({ callerType: "agent", agentId: "bench", organizationId }) as const

/** The organization that the reads are of, and a target that has one row in every thousand. */
export const history = { organizationId: "history", targetType: "thing", targetId: "thing-7" } as const

/** Row `n` of the history, in the columns that both schemas have. */
export const historyRow: Readonly<Record<string, string>> = {
  organization_id: `'${history.organizationId}'`,
  action_name: "'thing.change-' || n % 20",
  action_version: "'v1'",
  action_kind: "'update'",
  status: "'succeeded'",
  evaluated_risk: "'low'",
  internal_request: "false",
  principal_type: "'agent'",
  principal_id: "'agent-' || n % 200",
  target_type: "'thing'",
  target_id: "'thing-' || n % 1000"
}

export const historySummary = "'Changed the name of thing ' || n"

/** What a created command writes, on both sides. */
export const thingsTable = "create table things (id text primary key)"
