import { Checkpoints, FormatName, formats, postEntries, toLines } from "@countersign/export"
import { LedgerStore } from "@countersign/ledger"
import { type Entry, Identifier, newId } from "@countersign/model"
import { checkUrl } from "@countersign/outbound"
import { coreLayer, untilStopped } from "@countersign/runtime"
import { Chunk, Effect, Either, identity, Predicate, Record, Schema, Stream } from "effect"
import { command, type Leaf } from "../Commands.js"
import { type Failure, WrongUsage } from "../Failure.js"
import { entryFilterFlags, flag, toggle } from "../Flags.js"
import { makeProgress, write } from "../Output.js"

type Send = (entries: ReadonlyArray<Entry>) => Effect.Effect<void, Failure>

const toStdout = (name: FormatName): Effect.Effect<Send, Failure> =>
  Effect.as(write(formats[name].header), (entries) => write(toLines(formats[name], entries)))

const toWebhook = (url: string, format: FormatName, follow: boolean): Effect.Effect<Send, Failure> =>
  Effect.gen(function* () {
    yield* Either.mapLeft(checkUrl("--webhook", url), (message) => new WrongUsage({ message }))
    if (format === "csv") return yield* new WrongUsage({ message: "A webhook takes JSON. Use --format jsonl or ocsf." })
    return yield* postEntries({ url, format }, { run: newId(), attempts: follow ? Infinity : 5 })
  })

export const exportEntries: Leaf = command({
  name: "export",
  summary: "Write entries to stdout or a webhook, oldest first, with none skipped.",
  parameters: {
    checkpoint: flag("checkpoint", "NAME", "Resume after the last entry written under this name.", Identifier),
    follow: toggle("follow", "Keep writing new entries until stopped."),
    format: flag("format", "NAME", "jsonl (the default), csv or ocsf.", FormatName),
    webhook: flag("webhook", "URL", "Post them there, signed with COUNTERSIGN_WEBHOOK_SECRET.", Schema.String),
    ...entryFilterFlags
  },
  details: `It covers every organization unless --org names one. A checkpoint moves only after a batch has been
taken, so an interrupted export may repeat entries. A post is tried five times, or with --follow until it succeeds.`,
  run: ({ checkpoint, follow, format = "jsonl", webhook, ...flags }, { organizationId }) =>
    Effect.gen(function* () {
      const post = webhook === undefined ? undefined : yield* toWebhook(webhook, format, follow)
      yield* Effect.gen(function* () {
        const filter = Record.filter({ ...flags, organizationId }, Predicate.isNotUndefined) as typeof flags
        const send = post ?? (yield* toStdout(format))
        const progress = yield* makeProgress
        const deliver = (entries: ReadonlyArray<Entry>): Effect.Effect<void, Failure> =>
          Effect.zipRight(
            send(entries),
            follow || process.stdout.isTTY ? Effect.void : progress("Exported", entries.length)
          )
        if (checkpoint === undefined) {
          const tail = (yield* LedgerStore).tail({ filter, follow })
          yield* Stream.runForEachChunk(tail, (chunk) => deliver(Chunk.toReadonlyArray(chunk)))
        } else {
          yield* (yield* Checkpoints).consume({ name: checkpoint, filter, follow }, deliver)
        }
      }).pipe(Effect.provide(coreLayer({})), follow ? untilStopped : identity)
    })
})
