import { packageVersion } from "@countersign/files"
import { runProcess } from "@countersign/runtime"
import * as NodeContext from "@effect/platform-node/NodeContext"
import { Effect } from "effect"
import { arrange, split } from "./Arguments.js"
import { report } from "./Failure.js"
import { help } from "./Help.js"
import { write } from "./Output.js"
import { countersign } from "./Tree.js"

const invocation = split(countersign, process.argv.slice(2))
const has = (...names: ReadonlyArray<string>): boolean => invocation.flags.some(({ name }) => names.includes(name))

Effect.gen(function* () {
  if (has("--help", "-h")) return yield* Effect.as(write(help(invocation.path, invocation.node)), 0)
  if (has("--version")) return yield* Effect.as(write(`${packageVersion()}\n`), 0)
  const [command, args] = yield* arrange(invocation)
  return yield* command.run(args)
}).pipe(
  Effect.catchAll((failure) => report(failure, invocation.path, has("--json"))),
  Effect.provide(NodeContext.layer),
  runProcess
)
