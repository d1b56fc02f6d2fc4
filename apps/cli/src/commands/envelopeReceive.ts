import { createReadStream } from "node:fs"
import { type Decision, envelopeLimits, EnvelopeSession, loadSecrets, type SessionConfig } from "@countersign/envelope"
import { errorJson, errorText, Identifier, InvalidInput, readAtMost } from "@countersign/model"
import { EnvelopeLedger } from "@countersign/sessions"
import { Effect, Either } from "effect"
import { command, type Common, type Leaf } from "../Commands.js"
import { type Failure, report, WrongUsage } from "../Failure.js"
import { durationFlag, flag, required, toggle } from "../Flags.js"
import { fields } from "../Layout.js"
import { type Result, tell } from "../Output.js"
import { optionalArgument } from "../Parameters.js"
import { authorityFlag, inDatabase, inPlace, listFlag, placeFlags, secretFlag, wholeFlag } from "./envelopePlace.js"

/** Stops once past the limit, which is enough for the session to refuse it. */
const readInput = (file: string): Effect.Effect<Buffer, InvalidInput> =>
  Effect.tryPromise({
    try: () => readAtMost(file === "-" ? process.stdin : createReadStream(file), envelopeLimits.envelope + 1),
    catch: (error) => new InvalidInput({ message: `Cannot read ${file}: ${errorText(error)}` })
  })

const shown = (decision: Decision): Result => {
  const { error, sequence, lastSequence, status } = decision
  const json = {
    ...decision,
    error: error && { reason: error.reason, message: error.message },
    sequence: sequence === null ? null : String(sequence),
    lastSequence: String(lastSequence)
  }
  const text = fields({ ...json, error: error && `${error.reason}: ${error.message}` })
  return { json, text, failed: status !== "applied" && status !== "duplicate" }
}

const receiveWaiting = (config: SessionConfig, common: Common): Effect.Effect<Result, Failure> =>
  inDatabase(
    common,
    Effect.gen(function* () {
      const ledger = yield* EnvelopeLedger
      const session = yield* EnvelopeSession.make(config)
      const query = { workerSession: config.workerSession, task: config.task, organizationId: common.organizationId }
      const results: Array<Result> = []
      const outcome = yield* Effect.gen(function* () {
        for (let page = yield* ledger.fetch(query); page.length > 0;) {
          for (const { wire } of page) results.push(shown(yield* session.receiveJson(wire)))
          page = yield* ledger.fetch({ ...query, after: page.at(-1)?.position })
        }
      }).pipe(Effect.either)

      // An instruction is given only once, so a later failure must not hide it.
      const failure = Either.isLeft(outcome) ? outcome.left : undefined
      if (failure && results.length === 0) return yield* failure
      if (failure) yield* report(failure, "countersign envelope receive", false)
      return {
        json: { data: results.map(({ json }) => json), error: failure && errorJson(failure) },
        text: results.map(({ text }) => text).join("\n\n") || "No envelope is waiting.",
        failed: failure !== undefined || results.some(({ failed }) => failed)
      }
    })
  )

export const receive: Leaf = command({
  name: "receive",
  summary: "Check an envelope as a worker, and apply it.",
  parameters: {
    file: optionalArgument("FILE", "Standard input when absent or -."),
    ...placeFlags,
    leaseGeneration: required(wholeFlag("generation", "The worker's lease generation. Required.")),
    fetch: toggle("fetch", "Receive the envelopes that wait in the database."),
    expectedIssuerSession: flag("issuer", "NAME", "Accept only this issuer session, from now on.", Identifier),
    allowedIssuerRoles: listFlag("roles", "The default is orchestrator, coordinator and auditor."),
    policyAuthority: authorityFlag,
    maxClockSkew: durationFlag("max-clock-skew", "The default is 2m."),
    refuseWidening: toggle("refuse-widening", "Reject a correction that lifts a limit."),
    secretFile: secretFlag
  },
  details: "It opens the session if need be. The exit status is 1 unless each envelope is applied or a duplicate.",
  run: ({ file, root, fetch, secretFile, ...settings }, common) =>
    Effect.gen(function* () {
      if (fetch && (root !== undefined || file !== undefined)) {
        return yield* new WrongUsage({ message: "--fetch reads the database, so it takes neither FILE nor --root." })
      }
      const config = { ...settings, secrets: yield* loadSecrets({ file: secretFile }) }
      if (fetch) return yield* receiveWaiting(config, common)
      const source = file ?? "-"
      if (source === "-" && process.stdin.isTTY) yield* tell("Reading an envelope. End with Ctrl-D.\n")
      const input = yield* readInput(source)
      const decide = Effect.flatMap(EnvelopeSession.make(config), (session) => session.receiveJson(input))
      return shown(yield* inPlace(root, common, decide))
    })
})
