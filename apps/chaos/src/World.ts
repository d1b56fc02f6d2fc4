import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { parseEnv } from "node:util"
import { Countersign, type CountersignServices, TokenService } from "countersign"
import { Effect, Layer, ManagedRuntime } from "effect"
import { tables } from "../../example/src/office/Tables.js"
import type { Report, Violation } from "./Checker.js"
import { type Cluster, startCluster } from "./Cluster.js"
import { diceFor } from "./Dice.js"
import { type Outside, startOutside } from "./Outside.js"
import { countersign, fromRoot, type Place, type Supervised, supervise } from "./Processes.js"
import { type Proxy, startProxy } from "./Proxy.js"
import { type Relay, startRelay } from "./Relay.js"
import { insist, until } from "./Waiting.js"

/** Each command has a booking and an invoice of its own, so that its effect can be told from any other. */
export const mostCommands = 10_000

export const isolations = ["read committed", "repeatable read", "serializable"] as const

export interface WorldOptions {
  readonly diskMegabytes: number
  /** How long a client repeats a request. Without a guarantee, some can never succeed. */
  readonly patienceMillis: number
  /** Where no fault will fall, one server, one worker and one remote caller fewer will do. */
  readonly hasSpares: boolean
}

export interface World extends WorldOptions {
  readonly cluster: Cluster
  /** Uses the library as the superuser, and repeats that through an outage. */
  readonly operate: <A, E>(work: Effect.Effect<A, E, CountersignServices>) => Promise<A>
  readonly proxy: Proxy
  readonly relay: Relay
  readonly outside: Outside
  /** For the application's role, through the proxy. Its folder has the logs. */
  readonly place: Place
  readonly servers: ReadonlyArray<Supervised>
  readonly workers: ReadonlyArray<Supervised>
  readonly tokens: Readonly<Record<"agent" | "approver", string>>
  /** Counts from 1, for each kind of client. */
  readonly nextTurn: (kind: string) => number
  /** Adds a line to `faults.log`. */
  readonly note: (line: string) => void
  readonly report: Report
  readonly violations: ReadonlyArray<Violation>
  /** The kind of each fault that was seen to bite. */
  readonly bitten: Array<string>
  /** In milliseconds, during a hang. */
  /** When a sink was last made to fail, by `performance.now()`. */
  sinkFailedAt: number
  readonly longestWaits: Record<"answer" | "export", number>
  /** Its folder is kept if there was a violation. */
  readonly close: () => Promise<void>
}

const furniture = `
  insert into travel.bookings (id, person_id, trip, price_cents)
    select 'c' || n, 'per_ada', 'A trip', 1 from generate_series(1, ${mostCommands}) as n;
  insert into travel.invoices (id, booking_id, total_cents, paid_cents)
    select 'c' || n, 'c' || n, 1000000, 1000000 from generate_series(1, ${mostCommands}) as n;
  create table travel.notes (key text not null);
  create table travel.errands (key text not null);
  create table travel.exported (place bigint generated always as identity primary key, entry jsonb not null);
  grant usage on schema travel to countersign_app;
  grant select, insert, update on all tables in schema travel to countersign_app`

const makeTokens = Effect.flatMap(TokenService, ({ create }) => {
  const token = (input: Parameters<typeof create>[1]) =>
    Effect.map(create({ userId: "operator" }, { ...input, lifetime: "365 days" }), ({ secret }) => secret)
  return Effect.all({
    agent: token({
      principal: { type: "agent", id: "chaos" },
      scopes: ["people:write", "bookings:write", "invoices:refund", "action-ledger:record"]
    }),
    approver: token({
      principal: { type: "user", id: "approver" },
      actorType: "staff",
      scopes: ["action-ledger:approve", "action-ledger:operate", "refunds:approve"]
    })
  })
})

/** A server at each isolation level and two workers, all under the application's role with only its own grants. */
export const openWorld = async (bin: string, seed: number, options: WorldOptions): Promise<World> => {
  const cwd = mkdtempSync(join(tmpdir(), "countersign-chaos-"))
  const keys = countersign({ cwd, env: {} }, "keygen")
  const cluster = await startCluster(bin, cwd, options.diskMegabytes)
  const violations = Array<Violation>()
  const abandon = (): void => {
    cluster.stop()
    console.error(`The logs are in ${cwd}.`)
  }
  process.once("exit", abandon)
  const [proxy, outside] = [await startProxy(cluster.port), await startOutside()]
  const urlFor = (role: string): string => `postgres://${role}@127.0.0.1:${proxy.port}/postgres`

  await cluster.script(readFileSync(fromRoot("infra/roles.sql"), "utf8"))
  await Effect.runPromise(Countersign.migrate({ databaseUrl: urlFor("countersign_owner") }))
  const library = ManagedRuntime.make(Layer.provideMerge(tables, Countersign.layer({ databaseUrl: cluster.url })))
  const tokens = await library.runPromise(makeTokens)
  await cluster.script(furniture)

  const env = {
    ...(parseEnv(await keys) as Record<string, string>),
    DATABASE_URL: urlFor("countersign_app"),
    COUNTERSIGN_SILENCE_TIMEOUT: "3 seconds",
    COUNTERSIGN_WEBHOOK_SECRET: `whsec_${btoa("a secret that is only for tests")}`,
    CHAOS_OUTSIDE: outside.url
  }
  const place = { cwd, env }
  const at = (level: string): Place => ({
    cwd,
    env: { ...env, PGOPTIONS: `-c default_transaction_isolation=${level.replace(" ", "\\ ")}` }
  })
  const spares = options.hasSpares ? 1 : 0
  const servers = await Promise.all(isolations.slice(0, 2 + spares).map((level) => supervise(at(level), "serve")))
  const workers = await Promise.all(
    [place, at("serializable")].slice(0, 1 + spares).map((each) => supervise(each, "worker"))
  )
  await until("every process is up", () => [...servers, ...workers].every(({ up }) => up()))

  const relay = await startRelay(servers, diceFor(seed, "relay"))
  const turns: Record<string, number> = {}
  const note = (line: string): void => appendFileSync(join(cwd, "faults.log"), `${new Date().toISOString()} ${line}\n`)

  return {
    ...options,
    cluster,
    operate: (work) => insist(() => library.runPromise(work)),
    proxy,
    relay,
    outside,
    place,
    servers,
    workers,
    tokens,
    nextTurn: (kind) => (turns[kind] = (turns[kind] ?? 0) + 1),
    note,
    report: (rule, message) => {
      note(message)
      violations.push({ rule, message })
    },
    violations,
    bitten: [],
    sinkFailedAt: 0,
    longestWaits: { answer: 0, export: 0 },
    close: async () => {
      await Promise.all([library.dispose(), ...[...servers, ...workers].map(({ stop }) => stop())])
      for (const each of [relay, proxy, outside]) each.close()
      process.off("exit", abandon)
      cluster.stop()
      if (violations.length === 0) rmSync(cwd, { recursive: true })
    }
  }
}
