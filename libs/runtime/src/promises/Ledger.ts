import {
  AccessService,
  type AccessServiceShape,
  DelegationService,
  type DelegationServiceShape,
  TokenService,
  type TokenServiceShape
} from "@countersign/access"
import {
  type Control,
  type DryRun,
  OutcomeService,
  type OutcomeServiceShape,
  Provenance,
  type Tool,
  ToolActionPolicyGate,
  type ToolResult
} from "@countersign/actions"
import { type Approval, ApprovalService, type ApprovalServiceShape, type WaitOptions } from "@countersign/approvals"
import { type Client, clientOver, type Persistence } from "@countersign/client"
import { type Reversal, type ReversalInput, ReversalService, type ReversalServiceShape } from "@countersign/commands"
import {
  type Checkpoint,
  Checkpoints,
  type ConsumeOptions,
  ExporterService,
  type ExporterServiceShape,
  SearchService
} from "@countersign/export"
import { BackgroundWorker, JobService, type JobServiceShape, type WorkerReport } from "@countersign/jobs"
import {
  type Appended,
  type Difference,
  LedgerStore,
  type LedgerStoreService,
  Projections,
  type TailOptions
} from "@countersign/ledger"
import { ActionPolicyRequired, type Actor, type Entry, type EntryInput, type RequestContext } from "@countersign/model"
import { decisions } from "@countersign/model/shapes"
import { PayloadService, type PayloadServiceShape } from "@countersign/payloads"
import { ProofService, type ProofServiceShape } from "@countersign/sealing"
import { Database, type DatabaseOptions, type Migrated } from "@countersign/sql"
import { Effect, Layer, Record } from "effect"
import { Countersign, type CountersignOptions, servingLayer } from "../Layers.js"
import { localTransport } from "../LocalClient.js"
import { callback, isInsideTransaction, unwrap } from "./Bridge.js"
import { type AppendOneOptions, type AppendOptions, storeOptions } from "./Clients.js"
import { type Envelopes, envelopes } from "./Envelopes.js"
import { iterate, iterateAll } from "./Iteration.js"
import { type Lifetime, open, stderrLogger } from "./Lifetime.js"
import { type Promised, promised } from "./Methods.js"
import { withTrace } from "./Trace.js"

interface Stoppable {
  readonly signal?: AbortSignal | undefined
}

/** Countersign for code without Effect. A refusal rejects with the error itself, which has a `code`. */
export interface Ledger
  extends
    Promised<Pick<LedgerStoreService, "get" | "list" | "timeline">>,
    Promised<Provenance["Type"]>,
    Promised<SearchService["Type"]> {
  /** One SQL statement. With `client`, the entry commits or rolls back with that transaction. */
  readonly append: (entry: EntryInput, options?: AppendOneOptions) => Promise<Appended>
  /** Appends in the name of a request's principal. The entry itself has no say in who that is. */
  readonly appendAs: (
    context: RequestContext,
    entry: Omit<EntryInput, keyof Actor>,
    options?: AppendOneOptions
  ) => Promise<Appended>
  /** All or none, in order. An error's `index` says which entry it is about. */
  readonly appendMany: (entries: ReadonlyArray<EntryInput>, options?: AppendOptions) => Promise<ReadonlyArray<Appended>>
  /** Every committed entry, oldest first, with none skipped. The signal ends the iteration. */
  readonly tail: (options?: TailOptions & Stoppable) => AsyncIterable<Entry>
  /** Admits, holds, runs once and records one call. A tool may be given by its name. */
  readonly call: <Input = unknown, Output = unknown>(
    context: RequestContext,
    tool: Tool<Input, Output> | string,
    input: NoInfer<Input>,
    control?: Control
  ) => Promise<ToolResult<Output>>
  readonly access: Promised<AccessServiceShape>
  /** What `call` would do now. Nothing is run, recorded or spent. */
  readonly dryRun: <Input = unknown>(
    context: RequestContext,
    tool: Tool<Input> | string,
    input: NoInfer<Input>,
    control?: Control
  ) => Promise<DryRun>
  /** The client of `countersign/client`, with no server between: it claims declared actions here, as this caller. */
  readonly client: (context: RequestContext, options?: Persistence) => Client
  readonly approvals: Promised<Omit<ApprovalServiceShape, "wait">> & {
    /** The request once it is no longer pending, or as it stands after `timeout`. The signal or `close` rejects it. */
    readonly wait: (id: string, options: WaitOptions & Stoppable) => Promise<Approval>
  }
  readonly delegations: Promised<DelegationServiceShape>
  readonly envelopes: Envelopes
  readonly tokens: Promised<TokenServiceShape>
  readonly payloads: Promised<PayloadServiceShape>
  readonly proofs: Promised<ProofServiceShape>
  readonly outcomes: Promised<OutcomeServiceShape>
  readonly reversals: Promised<Pick<ReversalServiceShape, "get">> & {
    /** Records a reversal that the caller has run. With `client`, it commits or rolls back with that transaction. */
    readonly record: (context: RequestContext, input: ReversalInput, options?: AppendOptions) => Promise<Reversal>
  }
  /** Each works only while it is iterated. The signal or `close` makes it throw, so that half a check never passes. */
  readonly projections: {
    /** Every projection row that is not what its entries fold to. */
    readonly check: (options?: Stoppable) => AsyncIterable<Difference>
    /** Each difference once it has been repaired, and those that are `unreadable` and cannot be. */
    readonly rebuild: (options?: Stoppable) => AsyncIterable<Difference>
  }
  readonly checkpoints: {
    /**
     * Hands every entry after the checkpoint to `deliver`, a batch at a time, and moves the checkpoint once that has
     * resolved. It resolves to how many were delivered, also when the signal or `close` stops it. A batch that is in
     * hand at that moment is delivered again next time.
     */
    readonly consume: (
      options: ConsumeOptions & Stoppable,
      deliver: (entries: ReadonlyArray<Entry>) => unknown
    ) => Promise<number>
    readonly list: () => Promise<ReadonlyArray<Checkpoint>>
  }
  readonly jobs: Promised<JobServiceShape>
  readonly exporters: Promised<ExporterServiceShape>
  readonly worker: {
    /** Runs jobs and exporters. It resolves once the signal or `close` has stopped it. */
    readonly run: (options?: Stoppable) => Promise<void>
    /** Does all that is due. */
    readonly runOnce: () => Promise<WorkerReport>
  }
  /** Stops the worker and the readers, waits for calls in flight, and disconnects. It may be called again. */
  readonly close: () => Promise<void>
}

const insideTransaction = (): ActionPolicyRequired =>
  new ActionPolicyRequired({
    reason: "InsideTransaction",
    message:
      "This call takes no client, so it would stand even if the handler's transaction rolled back. " +
      'Make it after the tool has returned, or from a tool with effect: "external".'
  })

export const ledgerOver = async (
  lifetime: Lifetime<Layer.Layer.Success<ReturnType<typeof servingLayer>>>
): Promise<Ledger> => {
  const { run, runUntil, isStop, close } = lifetime
  const database = await run(Database)
  const store = await run(LedgerStore)
  const gate = await run(ToolActionPolicyGate)
  const approvals = await run(ApprovalService)
  const reversals = await run(ReversalService)
  const projections = await run(Projections)
  const checkpoints = await run(Checkpoints)
  const worker = await run(BackgroundWorker)

  /** For a change that commits by itself, and that in an Effect handler would not. */
  const alone: typeof run = (effect) => (isInsideTransaction() ? Promise.reject(insideTransaction()) : run(effect))

  const untilStopped = async (effect: Effect.Effect<unknown, unknown>, signal?: AbortSignal): Promise<void> => {
    await runUntil(effect, signal).catch((error: unknown) => {
      if (!isStop(error, signal)) throw error
    })
  }

  const appending = <Given, A>(
    given: Given,
    options: AppendOptions | undefined,
    append: (given: Given, options: Parameters<typeof store.append>[1]) => Effect.Effect<A, unknown>
  ): Promise<A> => run(Effect.flatMap(storeOptions(options), (joined) => append(given, joined)))

  return {
    ...promised(run, LedgerStore, { get: "plain", list: "plain", timeline: "plain" }),
    ...promised(run, Provenance, { explain: "plain", summaries: "context" }),
    ...promised(run, SearchService, { search: "plain", searchAs: "context" }),
    append: (entry, options) => appending(withTrace(entry), options, store.append),
    appendAs: (context, entry, options) =>
      appending(withTrace(context), options, (traced, joined) => store.appendAs(traced, entry, joined)),
    appendMany: (entries, options) =>
      appending(Array.isArray(entries) ? entries.map(withTrace) : entries, options, store.appendMany),
    tail: ({ signal, ...options } = {}) => iterate(lifetime, store.tail(options), signal),
    call: (context, tool, input, control) => alone(gate.call(withTrace(context), tool, input, control)),
    access: promised(run, AccessService, { authorize: "context" }),
    dryRun: (context, tool, input, control) => run(gate.dryRun(context, tool, input, control)),
    client: (context, persistence) =>
      clientOver(
        localTransport(
          (effect, signal) => (signal ? runUntil(effect, signal) : alone(effect)),
          () => withTrace(context),
          database.now
        ),
        persistence
      ),
    approvals: {
      ...promised(alone, ApprovalService, {
        request: "context",
        ...Record.map(decisions, () => "context" as const),
        offer: "context",
        cancel: "context",
        revokeStanding: "context",
        expire: "plain"
      }),
      ...promised(run, ApprovalService, {
        validateApprovedAction: "context",
        get: "plain",
        getAs: "context",
        review: "context",
        summaries: "context",
        listStanding: "plain",
        list: "plain"
      }),
      wait: async (id, given) => {
        const { signal, ...options } = { ...given }
        return runUntil(approvals.wait(id, options), signal)
      }
    },
    delegations: {
      ...promised(alone, DelegationService, { grant: "context", revoke: "context" }),
      ...promised(run, DelegationService, { get: "plain", chain: "plain", list: "plain" })
    },
    envelopes: envelopes(run),
    tokens: {
      ...promised(alone, TokenService, { create: "context", revoke: "context" }),
      ...promised(run, TokenService, { list: "plain", authenticate: "plain" })
    },
    payloads: promised(run, PayloadService, {
      read: "context",
      redact: "context",
      erase: "context",
      hold: "context",
      release: "context",
      rotateKey: "context",
      keyFingerprints: "context",
      holds: "plain"
    }),
    proofs: promised(run, ProofService, {
      checkpoint: "plain",
      bundle: "plain",
      consistency: "plain",
      verify: "plain"
    }),
    outcomes: {
      ...promised(alone, OutcomeService, { resolve: "context" }),
      ...promised(run, OutcomeService, { unresolved: "plain" })
    },
    reversals: {
      ...promised(run, ReversalService, { get: "plain" }),
      record: (context, input, options) =>
        appending(withTrace(context), options, (traced, joined) => {
          const recording = reversals.record(traced, input)
          return joined?.client ? database.join(joined.client)(recording) : recording
        })
    },
    projections: {
      check: ({ signal } = {}) => iterateAll(lifetime, projections.check, signal),
      rebuild: ({ signal } = {}) => iterateAll(lifetime, projections.rebuild, signal)
    },
    checkpoints: {
      ...promised(run, Checkpoints, { list: "plain" }),
      consume: async ({ signal, ...options }, deliver) => {
        let delivered = 0
        const consuming = checkpoints.consume(options, (entries) =>
          Effect.map(
            callback(() => deliver(entries)),
            () => void (delivered += entries.length)
          )
        )
        await untilStopped(consuming, signal)
        return delivered
      }
    },
    jobs: promised(run, JobService, { list: "plain", retry: "context" }),
    exporters: promised(run, ExporterService, {
      list: "plain",
      pause: "context",
      resume: "context",
      retry: "context",
      reset: "context"
    }),
    worker: {
      ...promised(run, BackgroundWorker, { runOnce: "plain" }),
      run: ({ signal } = {}) => untilStopped(worker.run, signal)
    },
    close
  }
}

/** Connects to `databaseUrl`, or `DATABASE_URL`, or else the embedded database, and publishes `config`'s actions. */
export const openLedger = async <R = never>(options: CountersignOptions<R> = {}): Promise<Ledger> =>
  ledgerOver(await open(Layer.provideMerge(servingLayer(options), stderrLogger)))

/** What `countersign migrate` does. The embedded database needs no such step. */
export const migrate = async (options: DatabaseOptions = {}): Promise<Migrated> =>
  unwrap(await Effect.runPromiseExit(Effect.provide(Countersign.migrate(options), stderrLogger)))
