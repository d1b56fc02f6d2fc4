import { recordJsonLines } from "@countersign/runtime"
import { Effect } from "effect"
import { type Leaf, ledgerCommand } from "../Commands.js"
import { count } from "../Layout.js"
import { makeProgress, tell } from "../Output.js"
import { optionalArgument } from "../Parameters.js"

export const record: Leaf = ledgerCommand({
  name: "record",
  summary: "Append entries from JSON Lines: every line, or none.",
  parameters: { file: optionalArgument("FILE", "Standard input when absent or -.") },
  details: `Each line is one entry, with at least these fields:

  {"actionName":"order.ship","principalType":"user","principalId":"ada","targetType":"order","targetId":"7"}

A run that fails leaves nothing behind. To make a successful run safe to repeat too, give each line an
idempotencyKey. With --org, lines default to that organization and may name no other.`,
  run: ({ file }, { organizationId }) =>
    Effect.gen(function* () {
      const path = file === "-" ? undefined : file
      if (path === undefined && process.stdin.isTTY) yield* tell("Reading JSON Lines. End with Ctrl-D.\n")
      const totals = yield* recordJsonLines({ path, organizationId, progress: yield* makeProgress })
      const replays = totals.replayed === 0 ? "" : ` Replayed ${totals.replayed} that the ledger already had.`
      return { json: totals, text: `Recorded ${count(totals.recorded, "entry", "entries")}.${replays}` }
    }).pipe(
      Effect.tapError((error) =>
        // A connection that is lost during the commit leaves the outcome unknown, and its message says so.
        error._tag === "Unavailable" && error.reason === "ConnectionLost"
          ? Effect.void
          : tell("Nothing was recorded.\n")
      )
    )
})
