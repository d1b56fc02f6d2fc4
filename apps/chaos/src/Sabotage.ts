// Takes guarantees out of the database, to show that the checker notices.
import { setTimeout as sleep } from "node:timers/promises"
import { check, type Rule } from "./Checker.js"
import { evidenceOf } from "./Evidence.js"
import { runWorkload } from "./Workload.js"
import type { World } from "./World.js"

/** They can share a world in this order: none breaks a rule that a later one is expected to. */
export const sabotage = {
  limit: {
    breaks: ["limit"],
    sql: `create function forget() returns trigger language plpgsql as
        $$begin new.event := jsonb_set(new.event, '{totals,used}', '"0"'); return new; end$$;
      create trigger forget before insert on countersign.entries for each row
        when (new.action_name = 'countersign.limit.used') execute function forget()`
  },
  // Silence becomes success. The relay does the other half, with claims that no server made.
  protocol: {
    breaks: ["unclaimed", "unreported"],
    sql: `create function presume() returns trigger language plpgsql as
        $$begin new.event := '{"_tag": "Succeeded"}'; new.status := 'succeeded'; return new; end$$;
      create trigger presume before insert on countersign.entries for each row
        when (new.event ->> '_tag' = 'MarkedUnknown') execute function presume()`
  },
  horizon: {
    breaks: ["lost"],
    sql: `create or replace function countersign.horizon(out horizon timestamptz, out present timestamptz)
      language sql as 'select now(), now()'`
  },
  claim: { breaks: ["twice", "rerun"], sql: "drop index countersign.entries_stream, countersign.entries_idempotency" }
} satisfies Record<string, Readonly<{ breaks: ReadonlyArray<Rule>; sql: string }>>

export type Guarantee = keyof typeof sabotage

/** Runs the workload in short spells, with no fault, until the checker has found what it must. */
export const noticesLossOf = async (world: World, seed: number, guarantee: Guarantee): Promise<boolean> => {
  const { breaks, sql } = sabotage[guarantee]
  await world.cluster.script(sql)
  world.relay.forge(guarantee === "protocol")
  const missing = new Set<Rule>(breaks)
  for (let spell = 1; spell <= 5 && missing.size > 0; spell++) {
    const work = await runWorkload(world, seed, () => sleep(2000 * spell))
    // Only this one shows in how overdue claims are marked, and a command that was claimed twice may never be.
    for (const { rule, message } of check(await evidenceOf(world, work, { awaitMarks: guarantee === "protocol" }))) {
      if (missing.delete(rule)) console.log(`  ${message}`)
    }
  }
  return missing.size === 0
}
