import {
  clearSessionBlock,
  EnvelopeIssuer,
  type EnvelopeIssuerService,
  EnvelopeSession,
  type EnvelopeSessionService,
  type IssuerConfig,
  type IssuerStore,
  rebindSession,
  type SessionConfig,
  type SessionKey,
  type SessionStore,
  type SessionView
} from "@countersign/envelope"
import type { RequestContext } from "@countersign/model"
import { EnvelopeLedger, type EnvelopeLedgerService } from "@countersign/sessions"
import { Effect } from "effect"
import type { Run } from "./Bridge.js"
import { type Promised, promised } from "./Methods.js"

/** Control envelopes in the database. Each change is recorded in the name of `context`. */
export interface Envelopes extends Promised<Pick<EnvelopeLedgerService, "fetch" | "sessions">> {
  readonly openSession: (context: RequestContext, config: SessionConfig) => Promise<Promised<EnvelopeSessionService>>
  readonly issuer: (context: RequestContext, config: IssuerConfig) => Promise<Promised<EnvelopeIssuerService>>
  /** For operators, as is `clearBlock`: neither needs a secret. */
  readonly rebind: (context: RequestContext, key: SessionKey, generation: bigint | number) => Promise<SessionView>
  readonly clearBlock: (context: RequestContext, key: SessionKey) => Promise<SessionView>
}

export const envelopes = (run: Run<EnvelopeLedger>): Envelopes => {
  const as = <A>(context: RequestContext, effect: Effect.Effect<A, unknown, SessionStore | IssuerStore>): Promise<A> =>
    run(Effect.flatMap(EnvelopeLedger, (ledger) => Effect.provide(effect, ledger.stores(context))))

  return {
    ...promised(run, EnvelopeLedger, { fetch: "plain", sessions: "plain" }),
    openSession: async (context, config) => {
      const session = await as(context, EnvelopeSession.make(config))
      return promised((effect) => run(Effect.provideService(effect, EnvelopeSession, session)), EnvelopeSession, {
        receive: "plain",
        receiveJson: "plain",
        state: "plain",
        currentScope: "plain",
        lastSequence: "plain",
        rebind: "plain",
        clearBlock: "plain"
      })
    },
    issuer: async (context, config) => {
      const issuer = await as(context, EnvelopeIssuer.make(config))
      return { issue: (options) => run(issuer.issue(options)) }
    },
    rebind: (context, key, generation) => as(context, rebindSession(key, generation)),
    clearBlock: (context, key) => as(context, clearSessionBlock(key))
  }
}
