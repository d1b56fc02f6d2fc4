import { scopes } from "@countersign/access"
import { contextOf, type RequestContext } from "@countersign/model"
import { makeSigner } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import { startServer } from "@countersign/testing/server"
import { SqlClient } from "@effect/sql/SqlClient"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import * as Library from "countersign"
import { openLedger } from "countersign/promises"
import { Effect, Record, Schema } from "effect"
import { onTestFinished, vi } from "vitest"
import { cli } from "./cli.fixture.js"

const tool = (name: string, action = {}, handler = () => Effect.succeed("done")) =>
  Library.defineTool({
    name,
    description: "",
    scopes: ["mail"],
    input: Schema.Struct({ id: Schema.String }),
    action: { name: `mail.${name}`, targetType: "mail", commandTargetField: "id", ...action },
    handler
  })

const tools = [
  tool("send"),
  tool("purge", { approval: "required", policy: { standing: { for: "1 hour" } } }),
  tool("hang", { deadline: "20 millis" }, () => Effect.never)
]

const everyScope = [...Object.values(scopes), "mail"]

export const session = { workerSession: "w1", task: "t1" }

const staff = { actorType: "staff", scopes: everyScope }

/** The trusted have no token: they are the host's own word in process, and the operator's on the command line. */
export const callers = {
  staff: { who: "user:maria", ...staff },
  software: { who: "agent:helper", ...staff },
  unscoped: { who: "user:noor", ...staff, scopes: ["mail"] },
  requester: { who: "agent:requester", scopes: ["mail"] },
  customer: { who: "user:customer", ...staff, actorType: "customer" },
  bound: { who: "user:bound", ...staff, envelopeSession: session },
  foreigner: { who: "user:maria", ...staff, organizationId: "acme" },
  lapsed: { who: "user:lapsed", ...staff, lapsed: true },
  trustedPerson: { who: "user:olga", trusted: true },
  trustedSoftware: { who: "agent:script", trusted: true }
}

/** One operation at each door that has it. `id` names the thing that `given` has made for it to act on. */
export interface Case {
  readonly given?: keyof ReturnType<typeof makers>
  readonly answers?: Partial<Record<keyof typeof callers, string>>
  /** What even a trusted caller needs, and the command line claims for its operator. */
  readonly holding?: ReadonlyArray<string>
  readonly enforcedOnly?: boolean
  readonly library?: (ledger, context: RequestContext, id: string) => Promise<unknown>
  readonly rest?: (id: string) => [line: string, body?: object]
  readonly tool?: (id: string) => [name: string, input: object]
  readonly cli?: (id: string) => ReadonlyArray<string>
}

const host = { userId: "host" }
const requester = { callerType: "agent", agentId: "requester", scopes: ["mail"] }

const makers = (ledger, query, options) => {
  let made = 0
  const name = () => `thing${++made}x`
  const refusalOf = (tool: string) => ledger.call(requester, tool, { id: name() }).catch((error) => error)
  const pending = async () => (await refusalOf("purge")).approvalId
  const exporter = async (paused: boolean, failures = 0) =>
    (
      await query(
        "insert into countersign.exporters (name, paused, failures, filter) values ($1, $2, $3, '{}') returning name",
        name(),
        paused,
        failures
      )
    )[0].name
  return {
    name,
    pending,
    denied: async () => (await ledger.approvals.deny(host, { approvalId: await pending(), confirmed: true })).id,
    standing: async () => {
      const vote = { approvalId: await pending(), confirmed: true, standing: { for: "1 hour" } }
      return (await ledger.approvals.approve(host, vote)).standingId
    },
    entry: async () => (await ledger.call(requester, "send", { id: name() })).entryId,
    command: async () => {
      const idempotencyKey = name()
      await ledger.call(requester, "send", { id: name() }, { idempotencyKey })
      return idempotencyKey
    },
    unresolved: async () => (await refusalOf("hang")).entryId,
    delegation: async () => (await ledger.delegations.grant(host, { to: { type: "agent", id: "a" }, scopes: [] })).id,
    token: async () => (await ledger.tokens.create(host, { principal: { type: "agent", id: "a" } })).id,
    held: async () =>
      (await ledger.payloads.hold(host, { subject: `person:${name()}`, reason: "case" })).subject.slice(7),
    checkpoint: async () => {
      const sign = Effect.flatMap(Database, (database) => makeSigner(database, [], []).sign)
      await Effect.runPromise(Effect.provide(sign, Database.layer(options)))
      return name()
    },
    exporter: () => exporter(false),
    paused: () => exporter(true),
    failing: () => exporter(false, 1),
    job: async () => {
      await pending()
      const jobs = "countersign_jobs._private_jobs"
      return (
        await query(`update ${jobs} set attempts = 1 where id = (select max(id) from ${jobs}) returning id::text`)
      )[0].id
    },
    blocked: async () => {
      const workerSession = name()
      const worker = await ledger.envelopes.openSession(host, {
        ...session,
        workerSession,
        leaseGeneration: 1,
        secrets: "s"
      })
      const issuer = await ledger.envelopes.issuer(host, { secret: "s", role: "coordinator", session: "desk" })
      const stale = { targetWorkerSession: workerSession, targetTask: session.task, leaseGeneration: 2, body: "Stop." }
      await worker.receive(await issuer.issue(stale))
      return workerSession
    }
  }
}

/** The Effect services, under the names that the Promise API has for them. */
const effectLibrary = async (run) => {
  const awaited = (service) =>
    Record.map(service, (method) => async (...args) => {
      const result = await run(Effect.either(method(...args)))
      if (result._tag === "Left") throw result.left
      return result.right?.issue ? awaited(result.right) : result.right
    })
  const { LedgerStore, Provenance, ApprovalService, DelegationService, OutcomeService, ReversalService } = Library
  const { AccessService, PayloadService, TokenService, JobService, ExporterService, EnvelopeLedger } = Library
  const { store, provenance, ...rest } = Record.map(
    await run(
      Effect.all({
        store: LedgerStore,
        provenance: Provenance,
        access: AccessService,
        approvals: ApprovalService,
        delegations: DelegationService,
        outcomes: OutcomeService,
        reversals: ReversalService,
        payloads: PayloadService,
        tokens: TokenService,
        jobs: JobService,
        exporters: ExporterService,
        envelopes: EnvelopeLedger
      })
    ),
    awaited
  )
  return { ...store, ...provenance, ...rest }
}

const answerOf = (error?: { reason?: string; code: string }): string => (error ? (error.reason ?? error.code) : "ok")

/** What may differ between two runs of one operation: ids, and the numbered things that they act on. */
const withoutIds = (entries: unknown) =>
  JSON.parse(
    JSON.stringify(entries).replace(
      /thing\d+x|[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=")\d+(?=")/g,
      "ID"
    )
  )

/** One ledger, with every door open on it. */
export const openDoors = async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "s")
  vi.stubEnv("COUNTERSIGN_MASTER_KEY", "ab".repeat(32))
  onTestFinished(() => void vi.unstubAllEnvs())
  const { url, options, run, tokenFor } = await startServer({ tools, serve: { requestsPerMinute: 100_000 } })
  const promises = await openLedger({ ...options, config: { tools } })
  onTestFinished(promises.close)
  const effects = await effectLibrary(run)
  const commandLine = cli({ DATABASE_URL: options.databaseUrl ?? "", COUNTERSIGN_DATA_DIR: options.dataDir ?? "" })
  const query = (text: string, ...values: Array<unknown>) =>
    run(Effect.flatMap(SqlClient, (sql) => sql.unsafe(text, values)))
  const make = makers(promises, query, options)
  await promises.envelopes.openSession(host, { ...session, leaseGeneration: 1, secrets: "s" })

  const inProcess = (ledger, contextFor: (each: Case) => RequestContext) => (each: Case, id: string) =>
    each.library?.(ledger, contextFor(each), id).then(() => "ok", answerOf)

  const trustedDoors = (who: string, context: RequestContext) => {
    const contextFor = ({ holding = [] }: Case) => ({ ...context, scopes: ["mail", ...holding] })
    return {
      "the Effect library": inProcess(effects, contextFor),
      "the Promise API": inProcess(promises, contextFor),
      "the command line": (each: Case, id: string) =>
        each.cli &&
        commandLine
          .run(["--json", "--as", who, ...each.cli(id)])
          .then(({ status, stdout, stderr }) => (status === 0 ? "ok" : answerOf(JSON.parse(stdout || stderr).error)))
    }
  }

  const doorsFor = async ({ who, trusted, lapsed, organizationId, ...binding }) => {
    const [type, id] = who.split(":")
    if (trusted) return trustedDoors(who, contextOf({ type, id }))
    const delegation =
      lapsed && (await promises.delegations.grant({ ...host, ...staff }, { to: { type, id }, scopes: everyScope }))
    const { secret } = await tokenFor(who, { ...binding, delegationId: delegation?.id }, organizationId)
    const context = { ...(await promises.tokens.authenticate(secret)), enforceScopes: true }
    const mcp = new Client({ name: "test", version: "1" })
    const requestInit = { headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" } }
    await mcp.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }))
    onTestFinished(() => mcp.close())
    if (delegation) await promises.delegations.revoke(host, { delegationId: delegation.id })

    const overHttp = async (line: string, body?: object) => {
      const [method, path] = line.split(" ")
      const response = await fetch(url + path, { ...requestInit, method, body: JSON.stringify(body) })
      const answer = await response.text()
      return answerOf(response.ok ? undefined : JSON.parse(answer))
    }
    const asTool = (call: (name: string, input: object) => Promise<string>) => (each: Case, id: string) =>
      each.tool && call(...each.tool(id))
    return {
      REST: (each: Case, id: string) => each.rest && overHttp(...each.rest(id)),
      "the Effect library": inProcess(effects, () => context),
      "the Promise API": inProcess(promises, () => context),
      "tools over HTTP": asTool((name, input) => overHttp(`POST /v1/tools/${name}/calls`, { input, confirmed: true })),
      "tools over MCP": asTool(async (name, input) => {
        const { _meta } = await mcp.callTool({ name, arguments: { ...input, _control: { confirmed: true } } })
        return answerOf(_meta?.["countersign/error"])
      })
    }
  }
  const doors = Object.fromEntries(
    await Promise.all(Object.entries(callers).map(async ([name, caller]) => [name, await doorsFor(caller)]))
  )

  const now = async () => (await query("select clock_timestamp()::text as now"))[0].now

  /** All but the claim and the outcome, which the gate puts around a staff tool's change as around any. */
  const entriesSince = (time: string) =>
    query(
      `select action_name, action_kind, status, evaluated_risk, summary, organization_id, principal_type, principal_id,
         actor_type, delegation_id, target_type, target_id, route_or_tool_name, authorization_source,
         json_array_length(payloads::json) as payloads,
         case when event ->> '_tag' = 'Refused' then event::jsonb else jsonb_build_object('_tag', event -> '_tag') end as event
       from countersign.entries where occurred_at > $1 and not (coalesce(stream, '') like $2 and action_name like $3) order by occurred_at, id`,
      time,
      "command/%",
      "action-ledger.%"
    )

  /** What each door that has the operation answers this caller, and the entries that it leaves. */
  const send = async (each: Case, caller: string) => {
    const outcomes = []
    if (each.enforcedOnly && callers[caller].trusted) return outcomes
    let id: string | undefined
    for (const [door, through] of Object.entries(doors[caller])) {
      id ??= each.given ? await make[each.given]() : ""
      const before = await now()
      const answer = await through(each, id)
      if (answer === undefined) continue
      const entries = await entriesSince(before)
      outcomes.push({ door, answer, entries: withoutIds(entries) })
      if (answer === "ok" && entries.length > 0) id = undefined
    }
    return outcomes
  }

  return { send }
}
