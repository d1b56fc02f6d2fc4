import { Access, scopes } from "@countersign/access"
import { advance, Journal, LedgerStore, type Loaded, retryOnConflict } from "@countersign/ledger"
import {
  AuthorizationDenied,
  authorOf,
  type Caller,
  Cursor,
  decoder,
  defaultOrganization,
  Identifier,
  type InvalidInput,
  type Json,
  maybe,
  NotFound,
  type Page,
  pageFields,
  type PayloadReference,
  type RequestContext,
  Subject,
  Summary,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, keyset, parameters, selectList, toPage } from "@countersign/sql"
import { Context, Effect, Layer, Schema, Struct } from "effect"
import { disclose } from "./Disclosure.js"
import { erase, type Erasure, onHold } from "./Erasure.js"
import { FingerprintKeys, type KeyedFingerprints } from "./FingerprintKey.js"
import { holdId, inTurn, LegalHold, legalHolds, loadHolds } from "./Holds.js"
import { keptUntil } from "./Minimums.js"
import { Payloads, type Retained } from "./Payloads.js"
import { type Outcome, redact, Redaction } from "./Redaction.js"
import { rotate, type Rotation } from "./Rotation.js"
import { idOf } from "./Rows.js"

const selection = {
  entryId: Identifier,
  /** The default is all of the entry's payloads. */ payloadKind: maybe(Identifier)
}

export const ReadPayloadsInput = Schema.Struct({ ...selection, reasonCode: Identifier })
export type ReadPayloadsInput = typeof ReadPayloadsInput.Encoded

export const RedactInput = Schema.Struct({ ...selection, redact: Redaction, comment: maybe(Summary) })
export type RedactInput = typeof RedactInput.Encoded

export const EraseInput = Schema.Struct({ subject: Subject, comment: maybe(Summary) })
export type EraseInput = typeof EraseInput.Encoded

export const HoldInput = Schema.Struct({ subject: Subject, reason: Identifier })
export type HoldInput = typeof HoldInput.Encoded

const RotationOptions = Schema.Struct({
  /** The ids of master keys to give up. If one wraps the fingerprints' key, that is replaced, as by `replaceLost`. */
  lost: maybe(Schema.Array(Identifier).pipe(Schema.maxItems(100)))
})

const KeyingOptions = Schema.Struct({
  /** If the key's master key is lost, makes a new one. No command from before is then known again. */
  replaceLost: maybe(Schema.Boolean)
})
export type KeyingOptions = typeof KeyingOptions.Encoded

export const HoldQuery = Schema.Struct({ ...pageFields, cursor: maybe(Cursor((id) => /^[0-9a-f]{32}$/.test(id))) })
export type HoldQuery = typeof HoldQuery.Encoded

export interface PayloadContents {
  readonly reference: PayloadReference
  /** `missing`: it is in a store of the recorder's own. `altered`: it does not match its recorded hash. */
  readonly status: "found" | "redacted" | "erased" | "pending" | "missing" | "altered"
  /** Present when the status is `found` or `redacted`. */
  readonly contents?: Json
}

export const contentsOf = (reference: PayloadReference, retained: Retained): PayloadContents => ({
  reference,
  status: retained._tag.toLowerCase() as PayloadContents["status"],
  ...("value" in retained && { contents: retained.value })
})

type Refused = AuthorizationDenied | InvalidInput | Unavailable
type Method<Input, A, E = never> = (context: RequestContext, input: Input) => Effect.Effect<A, Refused | E>

/** Reasons and comments stay in the ledger for good. None of these joins the caller's transaction. */
export interface PayloadServiceShape {
  /** Needs the scope `action-ledger:payloads`, and is recorded as a sensitive read before it returns. */
  readonly read: Method<ReadPayloadsInput, ReadonlyArray<PayloadContents>, NotFound>
  /** Returns how many of the entry's payloads it changed. */
  readonly redact: Method<RedactInput, number, NotFound>
  readonly erase: Method<EraseInput, Erasure>
  /** Stops erasure, redaction and retention for every payload of a subject, those still to come too. */
  readonly hold: Method<HoldInput, LegalHold>
  readonly release: Method<HoldInput, void, NotFound>
  readonly holds: (query?: HoldQuery) => Effect.Effect<Page<LegalHold>, InvalidInput | Unavailable>
  readonly rotateKey: (
    context: RequestContext,
    options?: { readonly lost?: ReadonlyArray<string> | undefined }
  ) => Effect.Effect<Rotation, Refused>
  /** Turns keyed fingerprints on, for every organization and for good. A new ledger has them already. */
  readonly keyFingerprints: (
    context: RequestContext,
    options?: KeyingOptions
  ) => Effect.Effect<KeyedFingerprints, Refused>
}

/** The contents that entries refer to. Every reading of them and every change to them is an entry. */
export class PayloadService extends Context.Tag("countersign/PayloadService")<PayloadService, PayloadServiceShape>() {}

type Needs = Database | FingerprintKeys | Journal | Payloads
const decodeHolds = decoder(HoldQuery, "query")

/** A redaction is for all of the payloads that it names, or for none. */
const refuseInPart = (
  what: string,
  ids: ReadonlyArray<string>,
  outcomes: ReadonlyArray<Outcome>
): Effect.Effect<void, AuthorizationDenied | Unavailable, Database | Journal> =>
  Effect.gen(function* () {
    if (outcomes.includes("held")) return yield* onHold(what)
    if (!outcomes.includes("kept")) return
    const until = [...(yield* keptUntil(ids)).values()].sort().at(-1) ?? "just now"
    const message = `${what} has to be kept until ${until}, by its retention policy, so nothing was removed.`
    return yield* new AuthorizationDenied({ reason: "KeepAtLeast", message })
  })

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const access = yield* Access
  const ledger = yield* LedgerStore
  const services = Context.pick(Database, FingerprintKeys, Journal, Payloads)(yield* Effect.context<Needs>())

  const method = <A, I, B, E extends Refused | NotFound>(
    name: Exclude<keyof PayloadServiceShape, "holds">,
    schema: Schema.Schema<A, I>,
    run: (caller: Caller, input: A) => Effect.Effect<B, E, Needs>
  ): ((context: RequestContext, input: I) => Effect.Effect<B, E | Refused>) => {
    const decode = decoder(schema, "request")
    return (context, input) =>
      access
        .perform(`payloads.${name}`, context, input, (caller) =>
          Effect.flatMap(decode(input), (given) => run(caller, given))
        )
        .pipe(Effect.provide(services), traced(`PayloadService.${name}`))
  }

  const select = Effect.fnUntraced(function* ({ actor }: Caller, entryId: string, kind: string | null | undefined) {
    const entry = yield* ledger.get(entryId, { organizationId: actor.organizationId })
    const references = (entry.payloads ?? []).filter(({ payloadKind }) => payloadKind === (kind ?? payloadKind))
    if (references.length > 0) return { entry, references }
    return yield* new NotFound({ message: `Entry ${entry.id} has no payload${kind ? ` of kind ${kind}` : ""}.` })
  })

  /** Places the hold or releases it, and gives it as it was while it stood. */
  const change = (
    caller: Caller,
    { subject, reason }: HoldInput,
    placing: boolean
  ): Effect.Effect<LegalHold | undefined, Unavailable, Needs> =>
    Effect.gen(function* () {
      const { organizationId } = caller.actor
      const [stream] = (yield* loadHolds(organizationId, [subject])) as readonly [Loaded<LegalHold>]
      if (placing === (stream.state !== undefined)) return stream.state
      const hold = stream.state ?? { organizationId, subject, reason, placedAt: stream.now }
      const entry = {
        ...authorOf(caller),
        actionName: `countersign.hold.${placing ? "placed" : "released"}`,
        actionKind: "update",
        targetType: "subject",
        targetId: subject,
        event: placing ? ({ _tag: "Placed", hold } as const) : ({ _tag: "Released", reason } as const)
      } as const
      yield* journal.commit(advance(legalHolds, stream, [entry]))
      return hold
    }).pipe(retryOnConflict, inTurn(caller.actor.organizationId))

  return PayloadService.of({
    read: method("read", ReadPayloadsInput, (caller, { entryId, payloadKind, reasonCode }) =>
      Effect.gen(function* () {
        const { entry, references } = yield* select(caller, entryId, payloadKind)
        const about = { ...Struct.pick(entry, "targetType", "targetId"), causationActionId: entry.id }
        const found = yield* disclose(caller, { ...about, references, reasonCode, decisionPolicy: scopes.payloads })
        return references.map((reference, at) => contentsOf(reference, found[at] as Retained))
      })
    ),
    redact: method("redact", RedactInput, (caller, { entryId, payloadKind, redact: how, comment = null }) =>
      Effect.gen(function* () {
        const { entry, references } = yield* select(caller, entryId, payloadKind)
        const ids = references.flatMap((reference) => idOf(reference) ?? [])
        const author = { ...authorOf(caller), causationActionId: entry.id }
        const refusal = (outcomes: ReadonlyArray<Outcome>) =>
          refuseInPart(`A payload of entry ${entry.id}`, ids, outcomes)
        // In the order in which erasure and rotation lock rows.
        const outcomes = yield* redact(author, ids.sort(), how, { cause: "request", reason: comment }, refusal)
        return outcomes.filter((outcome) => outcome === "done").length
      })
    ),
    erase: method("erase", EraseInput, (caller, { subject, comment = null }) =>
      erase(authorOf(caller), subject, comment)
    ),
    hold: method("hold", HoldInput, (caller, input) =>
      Effect.map(change(caller, input, true), (hold) => hold as LegalHold)
    ),
    release: method("release", HoldInput, (caller, input) =>
      Effect.flatMap(change(caller, input, false), (hold) =>
        hold ? Effect.void : new NotFound({ message: `${input.subject} is under no legal hold.` })
      )
    ),
    holds: (input = {}) =>
      Effect.gen(function* () {
        const query = yield* decodeHolds(input)
        const { bind, values } = parameters()
        const rows = yield* database.query<LegalHold>(
          `select ${selectList("h", Object.keys(LegalHold.fields))} from countersign.legal_holds as h
           where h.organization_id = ${bind(query.organizationId ?? defaultOrganization)} ${keyset(bind, "h.placed_at", "h.id", query)}`,
          values
        )
        return toPage(rows, query, (hold) => ({ time: hold.placedAt, id: holdId(hold.organizationId, hold.subject) }))
      }),
    rotateKey: (context, options = {}) =>
      method("rotateKey", RotationOptions, (caller, { lost }) => rotate(authorOf(caller), lost ?? []))(
        context,
        options
      ),
    keyFingerprints: (context, options = {}) =>
      method("keyFingerprints", KeyingOptions, (caller, { replaceLost }) =>
        Effect.flatMap(FingerprintKeys, ({ turnOn }) => turnOn(authorOf(caller), replaceLost ?? false))
      )(context, options)
  })
})

export const payloadServiceLayer: Layer.Layer<PayloadService, never, Needs | Access | LedgerStore> = Layer.effect(
  PayloadService,
  make
)
