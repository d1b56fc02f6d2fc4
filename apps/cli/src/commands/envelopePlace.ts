// Where the envelope commands work: in files, or in the database.
import { fileStores, type IssuerStore, type SessionStore } from "@countersign/envelope"
import { Identifier, ownWords, type RequestContext } from "@countersign/model"
import { coreLayer } from "@countersign/runtime"
import { EnvelopeLedger } from "@countersign/sessions"
import { Effect, Either, Schema } from "effect"
import type { Common } from "../Commands.js"
import { type Failure, WrongUsage } from "../Failure.js"
import { type Flag, flag, required } from "../Flags.js"
import { operatorContext } from "../Operator.js"

type Stores = SessionStore | IssuerStore

export const keyFlags = {
  workerSession: required(flag("worker", "NAME", "The worker's session. Required.", Identifier)),
  task: required(flag("task", "NAME", "The task. Required.", Identifier))
} as const

export const placeFlags = {
  ...keyFlags,
  root: flag("root", "DIR", "Use the files under DIR/.herd/control, and no database.", Schema.NonEmptyString)
} as const

export const secretFlag: Flag<string> = flag(
  "secret-file",
  "FILE",
  "Secrets, one a line. The default is $COUNTERSIGN_ENVELOPE_SECRET_FILE, or else $COUNTERSIGN_ENVELOPE_SECRET.",
  Schema.NonEmptyString
)

export const authorityFlag: Flag<string> = flag("authority", "NAME", "The default is herd.control.v1.", Identifier)

const Whole = Schema.String.pipe(Schema.filter((text) => /^\d{1,20}$/.test(text) || ownWords("must be a whole number")))

export const wholeFlag = (name: string, about: string): Flag<bigint> => {
  const digits = flag(name, "N", about, Whole)
  return {
    ...digits,
    read: (texts) => Either.map(digits.read(texts), (text) => (text === undefined ? undefined : BigInt(text)))
  }
}

export const listFlag = (name: string, about: string): Flag<ReadonlyArray<string>> =>
  flag(name, "NAME,...", about, Schema.Array(Identifier), (text) => text.split(",").map((item) => item.trim()))

export const inDatabase = <A>(
  common: Common,
  work: Effect.Effect<A, Failure, Stores | EnvelopeLedger>
): Effect.Effect<A, Failure> =>
  Effect.flatMap(operatorContext(common), (context) =>
    Effect.flatMap(EnvelopeLedger, (ledger) => Effect.provide(work, ledger.stores(context))).pipe(
      Effect.provide(coreLayer({}))
    )
  )

/** `operation` is the ledger's own form of `work`, where it has one. */
export const inPlace = <A>(
  root: string | undefined,
  common: Common,
  work: Effect.Effect<A, Failure, Stores>,
  operation?: (ledger: EnvelopeLedger["Type"], context: RequestContext) => Effect.Effect<A, Failure>
): Effect.Effect<A, Failure> => {
  if (root === undefined) {
    const own =
      operation && Effect.flatMap(Effect.all([EnvelopeLedger, operatorContext(common)]), (given) => operation(...given))
    return inDatabase(common, own ?? work)
  }
  if (common.organizationId !== undefined)
    return new WrongUsage({ message: "Files have no --org. Use another --root." })
  return Effect.provide(work, fileStores(root))
}
