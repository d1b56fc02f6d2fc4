import { packageVersion } from "@countersign/files"
import { Effect } from "effect"
import { parse, split } from "./Arguments.js"
import { report } from "./Failure.js"
import { help } from "./Help.js"
import { write } from "./Output.js"
import { countersign } from "./Tree.js"

/** Does what a command line says, and returns the exit status. */
export const program = (args: ReadonlyArray<string>): Effect.Effect<number> => {
  const line = split(countersign, args)
  const has = (...names: ReadonlyArray<string>): boolean => line.flags.some(({ name }) => names.includes(name))
  return Effect.gen(function* () {
    if (has("--help", "-h")) return yield* Effect.as(write(help(line.path, line.node)), 0)
    if (has("--version")) return yield* Effect.as(write(`${packageVersion}\n`), 0)
    const { command, input, common } = yield* parse(line)
    return yield* command.run(input, common)
  }).pipe(Effect.catchAll((failure) => report(failure, line.path, has("--json"))))
}
