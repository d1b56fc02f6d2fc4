// Evidence for the entries of a period, and for those of their payloads that its maker chooses to disclose.
import { Access, scopes } from "@countersign/access"
import { checkPeriod, entryColumns, EntryFilter, type Journal, positionOf, tail } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  comparePositions,
  decoder,
  type Entry,
  Identifier,
  InvalidInput,
  maybe,
  type RequestContext,
  traced,
  type Unavailable
} from "@countersign/model"
import { discloseMany, type PageOpener, type Payloads, reasonToDisclose } from "@countersign/payloads"
import { matches } from "@countersign/rules"
import { Database, type DatabaseService } from "@countersign/sql"
import { Array, Chunk, Effect, Predicate, Schema, Stream, Struct } from "effect"
import { evidenceLine, given, type Prover, proverFor, readPresent } from "./Evidence.js"

export const EvidenceQuery = Schema.Struct({
  ...Struct.omit(EntryFilter.fields, "organizationId"),
  /** The kinds of payload whose contents go in, such as `command_input`. */
  disclose: maybe(Schema.Array(Identifier).pipe(Schema.maxItems(16))),
  /** Only those of this action, or of those that fit this pattern. */
  discloseAction: maybe(Identifier),
  reasonCode: maybe(Identifier)
})
export type EvidenceQuery = typeof EvidenceQuery.Encoded

const decodeQuery = decoder(EvidenceQuery, "query")

/** The log's entry on one side of a time, which shows where a period ends. Another organization's is never shown. */
const neighbour = (
  database: DatabaseService,
  organizationId: string,
  side: "before" | "from",
  time: string
): Effect.Effect<ReadonlyArray<Entry>, Unavailable> => {
  const [beyond, order] = side === "before" ? ["<", "desc"] : [">=", "asc"]
  return Effect.map(
    database.query<Entry>(
      `select ${entryColumns} from countersign.entries as e where e.occurred_at ${beyond} $1
       order by e.occurred_at ${order}, e.id ${order} limit 1`,
      [time]
    ),
    Array.filter((entry) => entry.organizationId === organizationId)
  )
}

/** A request's entry has the ledger's own name, and its payloads are those of the command. */
const actionOf = ({ event, actionName }: Entry): string =>
  Predicate.hasProperty(event?.request, "actionName") ? String(event.request.actionName) : actionName

const disclosures = (
  prover: Prover,
  open: PageOpener,
  { disclose, discloseAction }: typeof EvidenceQuery.Type,
  entries: ReadonlyArray<Entry>
): Stream.Stream<string, Unavailable> => {
  const chosen = entries
    .filter((entry) => matches(discloseAction ?? "*", actionOf(entry)))
    .flatMap((entry) => (entry.payloads ?? []).map((reference) => ({ entry, reference })))
    .filter(({ reference }) => disclose?.includes(reference.payloadKind))
  return Stream.fromIterableEffect(
    Effect.map(open(chosen.map(({ reference }) => reference)), (reads) => Array.zip(chosen, reads))
  ).pipe(
    Stream.mapEffect(([{ entry, reference }, read]) =>
      Effect.flatMap(read, (kept) => prover.payload(entry, reference, kept))
    ),
    Stream.map(({ line }) => line)
  )
}

/**
 * The text of evidence for the entries that match. The caller is checked, and a disclosure is on the record, before
 * the stream is returned. With no filter but the period, it also shows the entries on either side.
 */
export const makeEvidence = (
  context: RequestContext,
  input: EvidenceQuery
): Effect.Effect<
  Stream.Stream<string, Unavailable>,
  AuthorizationDenied | InvalidInput | Unavailable,
  Access | Database | Journal | Payloads
> =>
  Effect.flatMap(Effect.all([Access, Database]), ([access, database]) =>
    access.perform("proofs.evidence", context, input, (caller) =>
      Effect.gen(function* () {
        const query = yield* decodeQuery(input)
        const { disclose, discloseAction, reasonCode, from = null, to = null, ...others } = query
        const { organizationId } = caller.actor
        yield* checkPeriod(from, to)
        if (discloseAction && !disclose?.length)
          return yield* new InvalidInput({ field: "disclose", message: "disclose must name a kind of payload." })
        const reason = disclose?.length && (yield* reasonToDisclose(caller, reasonCode, "disclose payloads"))

        const present = yield* readPresent(database)
        const hasEnded = to !== null && to < present
        const isWhole = Object.keys(given(others)).length === 0
        const before = isWhole && from ? yield* neighbour(database, organizationId, "before", from) : []
        const after = isWhole && hasEnded ? yield* neighbour(database, organizationId, "from", to) : []
        const prover = yield* proverFor(database, organizationId, hasEnded && after.length === 0 ? to : present)
        const isSealed = (entry: Entry): boolean =>
          prover.last !== undefined && comparePositions(positionOf(entry), prover.last) <= 0

        const open =
          disclose && reason
            ? yield* discloseMany(caller, {
                summary: "Payload contents disclosed in evidence",
                reasonCode: reason,
                decisionPolicy: scopes.payloads,
                disclosed: disclose,
                selection: given({ ...others, from, to, discloseAction })
              })
            : undefined

        const filter = { ...others, organizationId, from, to }
        const until = { before: new Date(Date.parse(prover.last?.time ?? present) + 1).toISOString() }
        const partOf = (entries: ReadonlyArray<Entry>) => Stream.fromEffect(prover.part(entries.filter(isSealed)))
        // These entries are all behind the horizon, so reading them needs no primary.
        const reader = yield* database.reader
        const body = Stream.flatMap(Stream.chunks(tail(reader, { after: undefined, filter, until })), (chunk) => {
          const entries = Chunk.toReadonlyArray(chunk).filter(isSealed)
          return Stream.concat(partOf(entries), open ? disclosures(prover, open, query, entries) : Stream.empty)
        })
        return Stream.concatAll(
          Chunk.make(
            Stream.make(prover.header({ from, to })),
            partOf(before),
            body,
            partOf(after),
            Stream.make(evidenceLine({ end: true }))
          )
        )
      })
    )
  ).pipe(traced("ProofService.evidence"))
