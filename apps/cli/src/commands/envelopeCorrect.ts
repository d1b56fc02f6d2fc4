import { loadSecrets } from "@countersign/envelope"
import { type Correction, type CorrectionInput, EnvelopeLedger } from "@countersign/sessions"
import { inert } from "@countersign/model"
import { Effect, Schema } from "effect"
import { type Common, type Leaf, ledgerCommand } from "../Commands.js"
import type { Failure } from "../Failure.js"
import { flag, required } from "../Flags.js"
import { operatorContext } from "../Operator.js"
import type { Result } from "../Output.js"
import { argument } from "../Parameters.js"
import { keyFlags, listFlag, secretFlag } from "./envelopePlace.js"

const target = { ...keyFlags, secretFile: secretFlag }

const parameters = {
  ...target,
  instruction: flag("instruction", "TEXT", "What to tell the worker with it.", Schema.NonEmptyString)
}

const describe = ({ workerSession, stopped, packages }: Correction): string => {
  if (stopped) return `${workerSession} is stopped.`
  return packages ? `${workerSession} keeps to ${packages.join(", ")}.` : `${workerSession} is not confined.`
}

const send = (
  { secretFile, ...input }: CorrectionInput & { readonly secretFile: string | undefined },
  common: Common
): Effect.Effect<Result, Failure, EnvelopeLedger> =>
  Effect.gen(function* () {
    const secrets = yield* loadSecrets({ file: secretFile })
    const correction = yield* (yield* EnvelopeLedger).correct(yield* operatorContext(common), input, secrets)
    return {
      json: { ...correction, sequence: String(correction.sequence) },
      text: inert(`Sent. ${describe(correction)}`)
    }
  })

export const corrections: ReadonlyArray<Leaf> = [
  ledgerCommand({
    name: "stop",
    summary: "Refuse every call of a worker from now on, reads too.",
    parameters,
    details: "A command that has started is not stopped.",
    run: (input, common) => send({ ...input, stopped: true }, common)
  }),
  ledgerCommand({
    name: "resume",
    summary: "Let a stopped worker go on, as confined as it was.",
    parameters,
    run: (input, common) => send({ ...input, stopped: false }, common)
  }),
  ledgerCommand({
    name: "confine",
    summary: "Keep a worker to the actions of some packages.",
    parameters: { ...parameters, packages: required(listFlag("packages", "They replace any earlier list. Required.")) },
    run: send
  }),
  ledgerCommand({
    name: "unconfine",
    summary: "Lift a worker's list of packages.",
    parameters,
    run: (input, common) => send({ ...input, packages: null }, common)
  }),
  ledgerCommand({
    name: "instruct",
    summary: "Send a worker an instruction, and leave its limits as they are.",
    parameters: { instruction: argument("TEXT", "The instruction."), ...target },
    run: send
  })
]
