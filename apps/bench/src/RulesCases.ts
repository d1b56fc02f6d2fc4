// What rules add to the case `gate`, which is each one's baseline.
import type { RulesData } from "countersign"
import { type Case, expectCount, keepBusy, type Round } from "./Case.js"
import { countSucceeded } from "./ComparedCases.js"
import type { Ours } from "./Ours.js"
import { sentDuring } from "./Statements.js"

const lineRules: RulesData["rules"] = [
  { name: "everyday", action: "line", command: ["git status", "git diff", "npm test", "ls", "head"], then: "allow" },
  { name: "no-push", action: "line", command: ["git push", "rm -rf"], then: "deny" },
  { name: "secrets", action: "line", path: ["/**/.env", "~/.ssh/**"], then: "hold" }
]

/** The hundred are all for the call's action, so all are evaluated. One allows it, and the others do not match. */
export const hundredRules: RulesData = {
  rules: [
    ...lineRules,
    ...Array.from(
      { length: 100 },
      (_, at) =>
        ({
          name: `rule-${at}`,
          action: "gate",
          when: at === 0 ? "size(input.id) > 0" : `input.id == 'thing-${at}' && principal.id != 'agent-${at}'`,
          then: at === 0 ? "allow" : at % 2 ? "hold" : "deny"
        }) as const
    )
  ]
}

export const oneLimit: RulesData = {
  rules: [
    {
      name: "daily",
      action: "gate",
      limit: { sum: "size(input.id)", per: "principal.id", within: "24h", max: 1e12 },
      then: "hold"
    }
  ]
}

const round =
  (ours: Ours, callers: number, seconds: number, organizationId: string, action: "gate" | "line"): Round =>
  async () => {
    const call = () => (action === "line" ? ours.line : ours.writes.gate)(organizationId, crypto.randomUUID())
    const before = await countSucceeded(ours, organizationId, action)
    const { figure, latencies } = await keepBusy(callers, seconds, call)
    expectCount("calls", await countSucceeded(ours, organizationId, action), before + latencies.length)
    const sent = await sentDuring(ours.Client, () => Promise.all(Array.from({ length: callers }, call)))
    return { figure, latencies, statements: sent.length / callers }
  }

const full = "full"

/** Copies the use of one real call, with its running total, until the window holds so many. */
const fillWindow = async ({ pool, writes }: Ours, uses: number): Promise<void> => {
  await writes.gate(full, crypto.randomUUID())
  const { rowCount } = await pool.query(
    `insert into countersign.entries
       (id, organization_id, action_name, principal_type, principal_id, target_type, target_id, stream, stream_version, event)
     select gen_random_uuid(), organization_id, action_name, principal_type, principal_id, target_type, target_id, stream, n,
       jsonb_set(event, '{totals,used}', to_jsonb((n * (event ->> 'amount')::integer)::text))
     from countersign.entries, generate_series(2, $2::integer) as n
     where organization_id = $1 and action_name = 'countersign.limit.used' order by n`,
    [full, uses]
  )
  expectCount("uses", Number(rowCount), uses - 1)
  await pool.query("vacuum analyze")
}

export const rulesCases = (
  sides: Readonly<Record<"plain" | "ruled" | "limited", Ours>>,
  seconds: number,
  uses: number
): ReadonlyArray<Case> => {
  const { plain, ruled, limited } = sides
  const beside = (
    name: string,
    ours: Ours,
    baseline: Ours,
    callers: number,
    organizationId = name,
    action: "gate" | "line" = "gate"
  ): Case => ({
    name,
    callers,
    settles: true,
    ours: round(ours, callers, seconds, organizationId, action),
    baseline: round(baseline, callers, seconds, `${name} baseline`, action)
  })
  return [
    ...[1, 16].map((callers) => beside("rules", ruled, plain, callers)),
    beside("shell-line", ruled, plain, 1, "lines", "line"),
    ...[1, 16].map((callers) => beside("limit", limited, plain, callers)),
    // Its baseline is the same limit, with only the benchmark's own calls in its window.
    { ...beside("limit-full", limited, limited, 1, full), prepare: () => fillWindow(limited, uses) }
  ]
}
