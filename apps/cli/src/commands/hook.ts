import { resolve } from "node:path"
import { type Dialect, dialects, type Gate, namesServer, runHook, serverGate } from "@countersign/hook"
import { contextOf, derivedId } from "@countersign/model"
import { howToApprove, loadConfig, unwrap } from "@countersign/runtime"
import { Effect, Runtime, Schema, type Scope } from "effect"
import { command, type Common, type Group, type Leaf } from "../Commands.js"
import { openTransport } from "../Connection.js"
import type { Failure } from "../Failure.js"
import { durationFlag, flag, toggle } from "../Flags.js"
import { chooseRules, servedRulesFlag } from "../ServedRules.js"
import { hookSetup } from "./hookSetup.js"

const hookFlags = {
  rules: { ...servedRulesFlag, about: "Without a server: the rules. Without any, every call is held." },
  wait: durationFlag("wait", "How long a held call waits for its decision. The default is not at all."),
  timeout: durationFlag("timeout", "The client's own timeout for the hook, which must not pass. The default is 60s."),
  skipPrompts: toggle("skip-prompts", "Let an allowed call run without the client's own prompt."),
  url: flag("url", "URL", "The server. The default is COUNTERSIGN_URL.", Schema.NonEmptyString),
  tokenFile: flag("token-file", "FILE", "The server's token. The default is COUNTERSIGN_TOKEN.", Schema.NonEmptyString)
}

/** The default configuration is never loaded: it is code, in a folder where the agent writes. */
const databaseGate = (
  { name }: Dialect,
  file: string | undefined,
  { operator = { type: "agent", id: name }, organizationId, config: path }: Common
): Effect.Effect<Gate, Failure, Scope.Scope> =>
  Effect.gen(function* () {
    const given = path === undefined ? undefined : (yield* loadConfig(path)).rules
    const config = yield* chooseRules(file, given === undefined ? {} : { rules: given })
    // Projects that share a database would otherwise end each other's requests, each under its own rules.
    const deployment = `hook-${derivedId(resolve(file ?? path ?? "/")).slice(0, 8)}`
    const context = { ...contextOf(operator), organizationId }
    const transport = yield* openTransport({ ...config, deployment }, context)
    return { transport, howToApprove: (id) => `${howToApprove(context, id)} .` }
  })

const forClient = (dialect: Dialect): Leaf =>
  command({
    name: dialect.name,
    summary: `Answer an event of ${dialect.title}, which comes on stdin.`,
    parameters: hookFlags,
    details: `With a URL or a token, the server's rules decide. Otherwise it opens the database, as agent:${dialect.name}.
Exit status: 0 with an answer, and 2, which blocks the tool, for any failure.`,
    run: (flags, common) =>
      Effect.flatMap(Effect.runtime<Scope.Scope>(), (runtime) => {
        const open = async (): Promise<Gate> =>
          namesServer(flags)
            ? serverGate(flags)
            : unwrap(await Runtime.runPromiseExit(runtime)(databaseGate(dialect, flags.rules, common)))
        return Effect.promise(() => runHook(dialect, flags, open))
      }).pipe(Effect.scoped)
  })

export const hook: Group = {
  name: "hook",
  summary: "Put a coding agent's tool calls behind the gate.",
  commands: [...hookSetup, ...dialects.map(forClient)]
}
