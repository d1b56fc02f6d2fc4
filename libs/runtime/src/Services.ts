import {
  type Access,
  AccessService,
  delegations,
  DelegationService,
  delegationsLayer,
  Deployments,
  selectedActions,
  tokens,
  TokenService,
  tokensLayer
} from "@countersign/access"
import {
  openClaims,
  OutcomeService,
  outcomesLayer,
  Provenance,
  provenanceLayer,
  ActiveRules,
  Claims,
  limitTotals,
  Finisher,
  Runner
} from "@countersign/actions"
import { approvals, ApprovalService, approvalsLayer, type OwnTools, standingApprovals } from "@countersign/approvals"
import {
  CreatedCommandExecutor,
  createdCommandExecutorLayer,
  GuardedCommandExecutor,
  guardedCommandExecutorLayer,
  reversals,
  ReversalService,
  reversalsLayer,
  type ReversalStore
} from "@countersign/commands"
import {
  Checkpoints,
  checkpointsLayer,
  ExporterService,
  exporterServiceLayer,
  searchLayer,
  SearchService
} from "@countersign/export"
import { JobService, jobsLayer } from "@countersign/jobs"
import {
  type Attachments,
  type Callers,
  Journal,
  LedgerStore,
  ledgerStoreLayer,
  Projections,
  projectionsLayer,
  register
} from "@countersign/ledger"
import type { InvalidConfig, Unavailable } from "@countersign/model"
import {
  attachmentsLayer,
  FingerprintKeys,
  legalHolds,
  type PayloadOptions,
  type Payloads,
  PayloadService,
  payloadServiceLayer,
  payloadsLayer,
  payloadStates
} from "@countersign/payloads"
import {
  ProofService,
  proofsLayer,
  type SigningKeys,
  signingKeysLayer,
  type SigningOptions
} from "@countersign/sealing"
import { EnvelopeLedger, envelopeLedgerLayer, envelopeSessions } from "@countersign/sessions"
import { applicationClientLayer, Database, type DatabaseOptions, ensureSchema } from "@countersign/sql"
import { PgClient } from "@effect/sql-pg/PgClient"
import { SqlClient } from "@effect/sql/SqlClient"
import { type Context, Effect, Layer } from "effect"

export const toolServices = [
  SqlClient,
  PgClient,
  LedgerStore,
  AccessService,
  ApprovalService,
  DelegationService,
  TokenService,
  PayloadService,
  OutcomeService,
  ReversalService,
  Provenance,
  CreatedCommandExecutor,
  GuardedCommandExecutor,
  EnvelopeLedger,
  Checkpoints,
  ExporterService,
  SearchService,
  JobService,
  ProofService,
  Projections
] as const

/** What every tool may use without the configuration providing it. */
export type ToolServices = Context.Tag.Identifier<(typeof toolServices)[number]>

export type CoreServices =
  | ToolServices
  | Database
  | Journal
  | Callers
  | Access
  | Attachments
  | Payloads
  | FingerprintKeys
  | Deployments
  | OwnTools
  | ActiveRules
  | Claims
  | Finisher
  | Runner
  | ReversalStore
  | SigningKeys

/** A projection joins `rebuild` by being listed here. */
const projections = [
  register(approvals),
  register(delegations),
  register(openClaims),
  register(envelopeSessions),
  register(legalHolds),
  register(limitTotals),
  register(payloadStates),
  register(reversals),
  register(selectedActions),
  register(standingApprovals),
  register(tokens)
]

/** An option beats the environment, and a server beats the embedded database. An empty variable is not set. */
export const withEnvironment = (options: DatabaseOptions): DatabaseOptions => {
  const variable = (name: string): string | undefined => process.env[name] || undefined
  const databaseUrl = options.databaseUrl ?? (options.dataDir === undefined ? variable("DATABASE_URL") : undefined)
  return {
    ...options,
    databaseUrl,
    replicaUrl: options.replicaUrl ?? (databaseUrl === undefined ? undefined : variable("DATABASE_REPLICA_URL")),
    dataDir: options.dataDir ?? variable("COUNTERSIGN_DATA_DIR"),
    silenceTimeout:
      options.silenceTimeout ?? (variable("COUNTERSIGN_SILENCE_TIMEOUT") as DatabaseOptions["silenceTimeout"])
  }
}

export const databaseLayer = (options: DatabaseOptions): Layer.Layer<Database, Unavailable> =>
  Layer.suspend(() => Database.layer(withEnvironment(options)))

/** Every service that needs no configuration, on a database whose schema is current. Operator commands run on it. */
export const coreLayer = (
  options: DatabaseOptions & PayloadOptions & SigningOptions,
  database: Layer.Layer<Database, Unavailable> = databaseLayer(options)
): Layer.Layer<CoreServices, InvalidConfig | Unavailable> =>
  Layer.mergeAll(
    createdCommandExecutorLayer,
    guardedCommandExecutorLayer,
    outcomesLayer,
    payloadServiceLayer,
    tokensLayer,
    reversalsLayer,
    provenanceLayer,
    checkpointsLayer,
    exporterServiceLayer,
    searchLayer,
    jobsLayer,
    proofsLayer,
    signingKeysLayer(options),
    projectionsLayer(projections)
  ).pipe(
    Layer.provideMerge(Runner.Default),
    Layer.provideMerge(Layer.mergeAll(ActiveRules.Default, Claims.Default, Finisher.Default)),
    Layer.provideMerge(Layer.mergeAll(approvalsLayer, ledgerStoreLayer, envelopeLedgerLayer)),
    Layer.provideMerge(
      Layer.mergeAll(Deployments.Default, delegationsLayer, attachmentsLayer, FingerprintKeys.Default)
    ),
    Layer.provideMerge(payloadsLayer(options)),
    Layer.provideMerge(Layer.merge(Journal.Default, applicationClientLayer)),
    Layer.provideMerge(
      Layer.tap(database, (context: Context.Context<Database>) => Effect.provide(ensureSchema, context))
    )
  )
