// The staff operation. Every door calls `makeReport`, and only chooses a format.
import { Access, scopes } from "@countersign/access"
import { checkPeriod, EntryFilter, type Journal, tailStart } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  decoder,
  Identifier,
  type InvalidInput,
  maybe,
  type RequestContext,
  traced,
  type Unavailable
} from "@countersign/model"
import type { ReportRow, ReportSubject } from "@countersign/model/shapes"
import { discloseMany, type PageOpener, Payloads, reasonToDisclose } from "@countersign/payloads"
import { contentsIn, evidenceLine, given, type Prover, proverFor, readPresent } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import { Array, Chunk, Effect, Schema, Stream, Struct } from "effect"
import { rowOf, type Story } from "./Row.js"
import { readStories, type StoryPage } from "./Stories.js"

const mostFields = 32

export const ReportQuery = Schema.Struct({
  ...Struct.omit(EntryFilter.fields, "organizationId"),
  /** Fields of the input to show, such as `amount` or `customer.country`. */
  fields: maybe(Schema.Array(Identifier).pipe(Schema.maxItems(mostFields))),
  /** Why they are read. */
  reasonCode: maybe(Identifier),
  /** Also list the entries that were recorded, and went through no gate. */
  recorded: maybe(Schema.Boolean),
  /** Prove the rows. With `fields`, that discloses each whole input, since its hash covers all of it. */
  evidence: maybe(Schema.Boolean)
})
export type ReportQuery = typeof ReportQuery.Encoded

const decodeQuery = decoder(ReportQuery, "query")

/** The next rows, and the next of the evidence's text. Either may be empty. */
export interface Piece {
  readonly rows: ReadonlyArray<ReportRow>
  readonly evidence: string
}

export interface Report {
  readonly subject: ReportSubject
  readonly pieces: Stream.Stream<Piece, Unavailable>
  /** With evidence: whether a key has signed its checkpoint. */
  readonly isSigned?: boolean
}

const onlyEvidence = (evidence: string): Piece => ({ rows: [], evidence })

/** How many inputs are in memory at once. Each may take 8 MiB. */
const groupSize = 16

interface Sources {
  readonly fields: ReadonlyArray<string>
  readonly open: PageOpener | undefined
  readonly prover: Prover | undefined
  readonly concurrency: number
}

const piecesOf = ({ fields, open, prover, concurrency }: Sources, { stories, entries }: StoryPage): Report["pieces"] =>
  Effect.gen(function* () {
    const withInput = open ? stories.flatMap((story) => (story.input ? { story, ...story.input } : [])) : []
    const opened = open ? yield* open(withInput.map(({ reference }) => reference)) : []
    const reads = new Map(Array.zipWith(withInput, opened, ({ story, ...input }, read) => [story, { read, ...input }]))

    const pieceOf = Effect.fnUntraced(function* (story: Story) {
      const input = reads.get(story)
      const kept = input && (yield* input.read)
      const shown = kept && prover && (yield* prover.payload(input.entry, input.reference, kept))
      const evidence = prover ? (shown?.line ?? "") + evidenceLine({ command: story.head.id }) : ""
      return { row: rowOf(story, fields, shown?.contents ?? (kept && contentsIn(kept))), evidence }
    })

    const groups = Stream.mapEffect(
      Stream.fromIterable(Array.chunksOf(stories, open ? groupSize : stories.length)),
      (group) =>
        Effect.map(Effect.forEach(group, pieceOf, { concurrency }), (made) => ({
          rows: made.map(({ row }) => row),
          evidence: made.map(({ evidence }) => evidence).join("")
        }))
    )
    return Stream.prepend(groups, Chunk.of(onlyEvidence(prover ? yield* prover.part(entries()) : "")))
  }).pipe(Stream.unwrap)

/**
 * One row for each command, oldest first, as the ledger stood at one moment. The caller is checked, and the reading of
 * inputs is on the record, before it returns. The rows are read as they are pulled, in memory that does not grow.
 */
export const makeReport = (
  context: RequestContext,
  input: ReportQuery
): Effect.Effect<Report, AuthorizationDenied | InvalidInput | Unavailable, Access | Database | Journal | Payloads> =>
  Effect.flatMap(Effect.all([Access, Database, Payloads]), ([access, database, { hasBucket }]) =>
    access.perform("reports.make", context, input, (caller) =>
      Effect.gen(function* () {
        const { fields: chosen, reasonCode, recorded, evidence, ...filter } = yield* decodeQuery(input)
        const { from = null, to = null, ...others } = filter
        const { organizationId } = caller.actor
        const fields = Array.dedupe(chosen ?? [])
        yield* checkPeriod(from, to)
        const reason = fields.length > 0 && (yield* reasonToDisclose(caller, reasonCode, "read fields of inputs"))

        const asOf = yield* readPresent(database)
        const prover = evidence ? yield* proverFor(database, organizationId, asOf) : undefined
        const sealed = prover && (prover.last ?? tailStart)
        const until = sealed && sealed.time < asOf ? sealed : { time: asOf, id: tailStart.id }
        const subject = {
          organizationId,
          asOf,
          from,
          to,
          filter: given(others) as ReportSubject["filter"],
          fields,
          // No command has a time that was reported.
          recorded: Boolean(recorded || filter.reportedFrom || filter.reportedTo)
        }

        const open = reason
          ? yield* discloseMany(caller, {
              summary: evidence ? "Inputs disclosed in a report's evidence" : "Fields of inputs read for a report",
              reasonCode: reason,
              decisionPolicy: scopes.payloads,
              disclosed: evidence ? ["command_input"] : fields,
              selection: given(filter)
            })
          : undefined

        const sources = { fields, open, prover, concurrency: hasBucket ? groupSize : 1 }
        const pages = readStories(yield* database.reader, {
          filter: { ...filter, organizationId },
          recorded: subject.recorded,
          until,
          asOf
        })
        const body = Stream.flatMap(pages, (page) => piecesOf(sources, page))
        if (prover === undefined) return { subject, pieces: body }
        const [first, last] = [prover.header({ from, to, report: subject }), evidenceLine({ end: true })]
        const pieces = Stream.concat(
          Stream.prepend(body, Chunk.of(onlyEvidence(first))),
          Stream.make(onlyEvidence(last))
        )
        return { subject, pieces, isSigned: prover.isSigned }
      })
    )
  ).pipe(traced("Reports.make"))
