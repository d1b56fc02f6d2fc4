import type { EnvelopeError } from "@countersign/envelope"
import { errorJson, type InvalidConfig, type Refusal } from "@countersign/model"
import type { NotProved } from "@countersign/proof"
import { errorLine, withEnvironment } from "@countersign/runtime"
import { Data, Effect } from "effect"
import { type OutputClosed, tell, writeJson } from "./Output.js"

/** The command line itself is wrong, and nothing was tried. */
export class WrongUsage extends Data.TaggedError("WrongUsage")<{ readonly message: string }> {
  readonly code = "INVALID_INPUT"
}

export type Failure = Refusal | InvalidConfig | EnvelopeError | NotProved | WrongUsage | OutputClosed

const remedy = (failure: Failure, command: string): string => {
  if (failure._tag === "WrongUsage") return `Run \`${command} --help\` for usage.\n`
  if (failure._tag !== "Unavailable" || failure.reason !== "Unreachable") return ""
  return withEnvironment({}).databaseUrl === undefined
    ? "Check COUNTERSIGN_DATA_DIR, or set DATABASE_URL to use a server.\n"
    : "Check DATABASE_URL, and that the server is running.\n"
}

/** Reports a failure of `command`, and returns the exit status. */
export const report = (failure: Failure, command: string, json: boolean): Effect.Effect<number> =>
  Effect.gen(function* () {
    if (failure._tag === "OutputClosed") return 0
    yield* tell(errorLine(failure) + remedy(failure, command))
    if (json) yield* Effect.ignore(writeJson({ error: errorJson(failure) }))
    return failure._tag === "WrongUsage" ? 2 : 1
  })
