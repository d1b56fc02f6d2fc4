import { Journal, retryOnConflict } from "@countersign/ledger"
import {
  authorOf,
  type Caller,
  draft,
  type DraftFields,
  type PayloadReference,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { Payloads, type Retained } from "./Payloads.js"

export interface Disclosure extends Pick<DraftFields, "targetType" | "targetId" | "causationActionId" | "approvalId"> {
  readonly references: ReadonlyArray<PayloadReference>
  readonly reasonCode: string
  /** Why this caller may read. */
  readonly decisionPolicy: string
}

/** The one way in which contents reach a caller: only once the sensitive read is durable. */
export const disclose = (
  caller: Caller,
  { references, reasonCode, decisionPolicy, ...about }: Disclosure
): Effect.Effect<ReadonlyArray<Retained>, Unavailable, Database | Journal | Payloads> =>
  Effect.gen(function* () {
    const payloads = yield* Payloads
    const found = yield* Effect.forEach(references, (each) => payloads.read(caller.actor.organizationId, each))
    const disclosed = references.filter((_, at) => "value" in (found[at] as Retained))
    if (disclosed.length === 0) return found
    const entry = draft({
      ...about,
      ...authorOf(caller),
      actionName: "countersign.payload.read",
      actionKind: "read",
      summary: "Payload contents read",
      sensitiveReadDetail: { reasonCode, decisionPolicy, disclosedFieldSet: disclosed.map((each) => each.payloadKind) },
      event: { _tag: "Read", storageRefs: disclosed.map((each) => each.storageRef) }
    })
    // A caller's rollback must not undo the record of what it saw.
    yield* (yield* Database).outside(retryOnConflict((yield* Journal).commit({ entries: [entry], writes: [] })))
    return found
  })
