import { randomBytes } from "node:crypto"
import type { Approval, ApproveInput } from "@countersign/approvals"
import { decoder } from "@countersign/model"
import { generateKey } from "@countersign/proof"
import { defaultKeyName } from "@countersign/sealing"
import { Database, throwawayLayer } from "@countersign/sql"
import { type Duration, Either, identity, Layer, Schema } from "effect"
import type { CountersignConfig } from "../Config.js"
import { servingLayer } from "../Layers.js"
import { type Ledger, ledgerOver } from "../promises/Ledger.js"
import { open, stderrLogger } from "../promises/Lifetime.js"
import { settle } from "./Approvers.js"
import { makeClock } from "./Clock.js"
import { image } from "./Image.js"

export interface TestLedgerOptions<R = never> {
  readonly config?: CountersignConfig<R> | undefined
  /** The time at which the ledger's clock starts. The default is the present. */
  readonly startAt?: Date | string | undefined
}

/** A ledger in memory, with people to decide its requests and a clock of its own. */
export interface TestLedger extends Ledger {
  /** Casts as many votes as the policy needs, as people who qualify. Without an id, on the one pending request. */
  readonly approve: (approvalId?: string, vote?: Pick<ApproveInput, "comment" | "standing">) => Promise<Approval>
  /** Denies as someone who qualifies. Without an id, the one pending request. */
  readonly deny: (approvalId?: string, vote?: Pick<ApproveInput, "comment">) => Promise<Approval>
  /** Moves this ledger's clock forward, by such as `"2 days"` or milliseconds. `Date` and timers stay as they are. */
  readonly passTime: (duration: string | number | Duration.Duration) => void
  /** Runs SQL, to make and read the tables of tools with a database effect. Of several statements, it gives the last one's rows. */
  readonly query: <Row = Record<string, unknown>>(
    text: string,
    values?: ReadonlyArray<unknown>
  ) => Promise<ReadonlyArray<Row>>
  readonly [Symbol.asyncDispose]: () => Promise<void>
}

const decodeOptions = decoder(
  Schema.Struct({ config: Schema.optional(Schema.Unknown), startAt: Schema.optional(Schema.Unknown) }),
  "options"
)

/** A new, empty ledger. It writes no file, and takes no database, key or bucket from the environment. */
export const openTestLedger = async <R = never>(options: TestLedgerOptions<R> = {}): Promise<TestLedger> => {
  Either.getOrThrowWith(decodeOptions(options), identity)
  const { config, startAt } = options
  const clock = makeClock(startAt)
  const own = {
    masterKey: randomBytes(32).toString("base64"),
    signingKey: generateKey(defaultKeyName).signingKey,
    payloadBucket: null
  }
  const services = servingLayer({ config, ...own }, throwawayLayer(image, clock.now))
  const lifetime = await open(Layer.provideMerge(services, stderrLogger))
  const ledger = await ledgerOver(lifetime)
  const { run } = lifetime
  const { pool } = await run(Database)
  return {
    ...ledger,
    approve: (approvalId, vote) => run(settle("approve", approvalId, vote)),
    deny: (approvalId, vote) => run(settle("deny", approvalId, vote)),
    passTime: clock.pass,
    query: async (text, values = []) => [await pool.query(text, [...values])].flat().at(-1)?.rows ?? [],
    [Symbol.asyncDispose]: ledger.close
  }
}
