import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { parseEnv } from "node:util"
import { type Server, startPostgres } from "@countersign/testing/postgres"
import { Countersign } from "countersign"
import { Effect, Layer } from "effect"
import pg from "pg"
import { tables } from "../../example/src/office/Tables.js"
import { diceFor } from "./Dice.js"
import { type Outside, startOutside } from "./Outside.js"
import { countersign, fromRoot, type Place, type Supervised, supervise } from "./Processes.js"
import { type Proxy, startProxy } from "./Proxy.js"
import { type Relay, startRelay } from "./Relay.js"

/** Each command has a booking and an invoice of its own, so that its effect can be told from any other. */
export const mostCommands = 50_000

/** SQL that takes a guarantee out, to show that the checker notices. */
export const sabotage = {
  horizon: `create or replace function countersign.horizon(out horizon timestamptz, out present timestamptz)
    language sql as 'select now(), now()'`,
  claim: "drop index countersign.entries_stream, countersign.entries_idempotency",
  limit: `create function forget() returns trigger language plpgsql as
      $$begin new.event := jsonb_set(new.event, '{totals,used}', '"0"'); return new; end$$;
    create trigger forget before insert on countersign.entries for each row
      when (new.action_name = 'countersign.limit.used') execute function forget()`,
  // Silence becomes success. The relay does the other half, with claims that no server made.
  protocol: `create function presume() returns trigger language plpgsql as
      $$begin new.event := '{"_tag": "Succeeded"}'; new.status := 'succeeded'; return new; end$$;
    create trigger presume before insert on countersign.entries for each row
      when (new.event ->> '_tag' = 'MarkedUnknown') execute function presume()`
} as const

export const isolations = ["read committed", "repeatable read", "serializable"] as const

export interface World {
  readonly postgres: Server
  /** The superuser's, which does not pass through the proxy. */
  readonly admin: pg.Pool
  readonly proxy: Proxy
  readonly relay: Relay
  readonly outside: Outside
  /** For the application's role, through the proxy. */
  readonly place: Place
  readonly servers: ReadonlyArray<Supervised>
  readonly workers: ReadonlyArray<Supervised>
  readonly tokens: Readonly<Record<"agent" | "approver", string>>
  /** How long a client repeats a request. Without a guarantee, some can never succeed. */
  readonly patienceMillis: number
  /** A command that was claimed twice at one version may never be marked as overdue. */
  readonly marksOverdue: boolean
  readonly close: () => Promise<void>
}

export const until = async (what: string, isSo: () => unknown): Promise<void> => {
  for (const giveUpAt = performance.now() + 120_000; !(await isSo()); await sleep(100)) {
    if (performance.now() > giveUpAt) throw new Error(`Gave up waiting until ${what}.`)
  }
}

const furniture = `
  insert into travel.bookings (id, person_id, trip, price_cents)
    select 'c' || n, 'per_ada', 'A trip', 1 from generate_series(1, ${mostCommands}) as n;
  insert into travel.invoices (id, booking_id, total_cents, paid_cents)
    select 'c' || n, 'c' || n, 1000000, 1000000 from generate_series(1, ${mostCommands}) as n;
  create table travel.notes (key text not null);
  create table travel.exported (place bigint generated always as identity, entry jsonb not null);
  grant usage on schema travel to countersign_app;
  grant select, insert, update on all tables in schema travel to countersign_app`

/** A server at each isolation level and two workers, all under the application's role with only its own grants. */
export const openWorld = async (
  bin: string,
  seed: number,
  without: keyof typeof sabotage | undefined
): Promise<World> => {
  const postgres = await startPostgres(bin, { durable: true })
  const cwd = mkdtempSync(join(tmpdir(), "countersign-chaos-"))
  const tidy = (): void => {
    postgres.stop()
    rmSync(cwd, { recursive: true })
  }
  process.once("exit", tidy)
  const port = Number(new URL(postgres.url).port)
  const [proxy, outside] = [await startProxy(port), await startOutside()]
  const admin = new pg.Pool({ connectionString: postgres.url }).on("error", () => {})

  await admin.query(readFileSync(fromRoot("infra/roles.sql"), "utf8"))
  await Effect.runPromise(
    Countersign.migrate({ databaseUrl: `postgres://countersign_owner@127.0.0.1:${port}/postgres` })
  )
  await admin.query(readFileSync(fromRoot("infra/grants.sql"), "utf8"))
  await Effect.runPromise(
    Effect.provide(Effect.void, Layer.provide(tables, Countersign.layer({ databaseUrl: postgres.url })))
  )
  await admin.query(furniture)
  if (without) await admin.query(sabotage[without])

  const env = {
    ...(parseEnv(await countersign({ cwd, env: {} }, "keygen")) as Record<string, string>),
    DATABASE_URL: `postgres://countersign_app@127.0.0.1:${proxy.port}/postgres`,
    COUNTERSIGN_WEBHOOK_SECRET: `whsec_${btoa("a secret that is only for tests")}`,
    CHAOS_OUTSIDE: outside.url
  }
  const place = { cwd, env }
  const at = (level: string): Place => ({
    cwd,
    env: { ...env, PGOPTIONS: `-c default_transaction_isolation=${level.replace(" ", "\\ ")}` }
  })
  const token = async (...args: ReadonlyArray<string>) => (await countersign(place, "tokens", "create", ...args)).trim()
  const [agent, approver] = await Promise.all([
    token("--for", "agent:chaos", "--scopes", "people:write,bookings:write,invoices:refund,action-ledger:record"),
    token("--for", "user:approver", "--actor-type", "staff", "--scopes", "action-ledger:approve,refunds:approve")
  ])
  const servers = await Promise.all(isolations.map((level) => supervise(at(level), "serve")))
  const workers = await Promise.all([place, at("serializable")].map((each) => supervise(each, "worker")))
  await until("every process is up", () => [...servers, ...workers].every(({ up }) => up()))

  const relay = await startRelay(servers, diceFor(seed, "relay"), without === "protocol")

  const close = async (): Promise<void> => {
    await Promise.all([admin.end(), relay.close(), ...[...servers, ...workers].map(({ stop }) => stop())])
    proxy.close()
    outside.close()
    process.off("exit", tidy)
    tidy()
  }
  return {
    postgres,
    admin,
    proxy,
    relay,
    outside,
    place,
    servers,
    workers,
    tokens: { agent, approver },
    patienceMillis: without ? 5000 : 120_000,
    marksOverdue: without !== "claim",
    close
  }
}
