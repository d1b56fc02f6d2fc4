import { Checkpoints, toJsonLines } from "@countersign/export"
import { LedgerStore } from "@countersign/ledger"
import { type Entry, Identifier } from "@countersign/model"
import { coreLayer, untilStopped } from "@countersign/runtime"
import { Chunk, Effect, identity, Predicate, Record, Schema, Stream } from "effect"
import { command, type Leaf } from "../Commands.js"
import type { Failure } from "../Failure.js"
import { entryFilterFlags, flag, toggle } from "../Flags.js"
import { makeProgress, write } from "../Output.js"

const formats = { jsonl: toJsonLines }

export const exportEntries: Leaf = command({
  name: "export",
  summary: "Write entries to stdout, oldest first, with none skipped.",
  parameters: {
    checkpoint: flag("checkpoint", "NAME", "Resume after the last entry written under this name.", Identifier),
    follow: toggle("follow", "Keep writing new entries until stopped."),
    format: flag("format", "NAME", "jsonl, the default.", Schema.Literal(...Record.keys(formats))),
    ...entryFilterFlags
  },
  details: `It covers every organization unless --org names one. A checkpoint moves only after stdout has taken a
batch, so an interrupted export may repeat entries.`,
  run: ({ checkpoint, follow, format = "jsonl", ...flags }, { organizationId }) =>
    Effect.gen(function* () {
      const filter = Record.filter({ ...flags, organizationId }, Predicate.isNotUndefined) as typeof flags
      const progress = yield* makeProgress
      const deliver = (entries: ReadonlyArray<Entry>): Effect.Effect<void, Failure> =>
        Effect.zipRight(
          write(formats[format](entries)),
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
