import {
  type EnvelopeIssuerService,
  EnvelopeSession,
  type EnvelopeSessionService,
  type IssuerConfig,
  type SessionConfig
} from "@countersign/envelope"
import type { RequestContext } from "@countersign/model"
import { EnvelopeLedger, type EnvelopeLedgerService } from "@countersign/sessions"
import { Effect } from "effect"
import type { Run } from "./Bridge.js"
import { type Promised, promised } from "./Methods.js"

/** Control envelopes in the database. Each change is recorded in the name of `context`. */
export interface Envelopes extends Promised<
  Pick<EnvelopeLedgerService, "fetch" | "sessions" | "rebind" | "clearBlock" | "correct" | "receive">
> {
  readonly openSession: (context: RequestContext, config: SessionConfig) => Promise<Promised<EnvelopeSessionService>>
  readonly issuer: (context: RequestContext, config: IssuerConfig) => Promise<Promised<EnvelopeIssuerService>>
}

export const envelopes = (run: Run<EnvelopeLedger>): Envelopes => ({
  ...promised(run, EnvelopeLedger, {
    fetch: "plain",
    sessions: "plain",
    rebind: "context",
    clearBlock: "context",
    correct: "context",
    receive: "context"
  }),
  openSession: async (context, config) => {
    const session = await run(Effect.flatMap(EnvelopeLedger, (ledger) => ledger.openSession(context, config)))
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
    const issuer = await run(Effect.flatMap(EnvelopeLedger, (ledger) => ledger.issuer(context, config)))
    return { issue: (options) => run(issuer.issue(options)) }
  }
})
