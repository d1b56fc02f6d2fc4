import { Identifier, inert } from "@countersign/model"
import { type LegalHold, type PayloadContents, PayloadService } from "@countersign/payloads"
import { Effect, Schema, String as Strings } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { WrongUsage } from "../Failure.js"
import { commentFlag, flag, pageFlags, repeatedFlag, required, toggle } from "../Flags.js"
import { count, paged } from "../Layout.js"
import { asReader, confirm, operatorContext, yesFlag } from "../Operator.js"
import { argument } from "../Parameters.js"
import { contentsText } from "../Views.js"

const why = "Required: why. It is kept in the ledger for good."

const selection = {
  entryId: argument("ENTRY", "The id of the entry."),
  payloadKind: flag("kind", "KIND", "Only its payloads of this kind, such as command_input.", Identifier)
}
const holdParameters = {
  subject: argument("SUBJECT", "As TYPE:ID, such as person:123."),
  reason: required(flag("reason", "TEXT", why, Identifier))
}

const display = (payload: PayloadContents): string =>
  `${inert(payload.reference.payloadKind)}:\n${contentsText(payload)}`

const show = ledgerCommand({
  name: "show",
  summary: "Show the contents of an entry's payloads. This is recorded as a sensitive read.",
  parameters: { ...selection, reasonCode: required(flag("reason-code", "CODE", why, Identifier)) },
  run: (input, common) =>
    Effect.gen(function* () {
      const context = asReader(yield* operatorContext(common))
      const data = yield* (yield* PayloadService).read(context, input)
      return { json: { data }, text: data.map(display).join("\n\n") }
    })
})

const redact = ledgerCommand({
  name: "redact",
  summary: "Remove fields from an entry's payloads, or destroy them whole.",
  parameters: {
    ...selection,
    fields: flag(
      "fields",
      "NAME,...",
      "Remove these members, at any depth.",
      Schema.NonEmptyArray(Identifier),
      (text) => text.split(",").map(Strings.trim)
    ),
    shred: toggle("shred", "Destroy the data key."),
    tombstone: toggle("tombstone", "Destroy the data key, and remove the ciphertext."),
    comment: commentFlag,
    yes: yesFlag
  },
  run: ({ fields, shred, tombstone, yes, ...input }, common) =>
    Effect.gen(function* () {
      if ([fields, shred, tombstone].filter(Boolean).length !== 1) {
        return yield* new WrongUsage({ message: "Give one of --fields, --shred and --tombstone." })
      }
      const how = fields ? { fields } : shred ? "shred" : "tombstone"
      const what = `${fields?.join(", ") ?? "everything"} from ${input.payloadKind ?? "each payload"} of entry ${input.entryId}`
      if (!yes) yield* confirm(inert(`This removes ${what}.`), "Go on? It cannot be undone.")
      const changed = yield* (yield* PayloadService).redact(yield* operatorContext(common), { ...input, redact: how })
      const text = changed === 0 ? "There was nothing to remove." : `Changed ${count(changed, "payload")}.`
      return { json: { changed }, text }
    })
})

const hold = ledgerCommand({
  name: "hold",
  summary: "Place a legal hold, which stops erasure, redaction and retention for a subject.",
  parameters: holdParameters,
  run: (input, common) =>
    Effect.gen(function* () {
      const held = yield* (yield* PayloadService).hold(yield* operatorContext(common), input)
      return { json: held, text: inert(`${held.subject} is under a legal hold since ${held.placedAt}: ${held.reason}`) }
    })
})

const release = ledgerCommand({
  name: "release",
  summary: "Release a legal hold. Retention that is overdue then applies at once.",
  parameters: holdParameters,
  run: (input, common) =>
    Effect.gen(function* () {
      yield* (yield* PayloadService).release(yield* operatorContext(common), input)
      return { json: { subject: input.subject, released: true }, text: `Released ${inert(input.subject)}.` }
    })
})

const holds = ledgerCommand({
  name: "holds",
  summary: "List legal holds, newest first.",
  parameters: pageFlags,
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(PayloadService, (service) => service.holds({ ...query, organizationId })),
      paged<LegalHold>("legal holds", {
        SUBJECT: ({ subject }) => subject,
        PLACED: ({ placedAt }) => placedAt,
        REASON: ({ reason }) => reason
      })
    )
})

const rotateKey = ledgerCommand({
  name: "rotate-key",
  summary: "Wrap every data key under the first key in COUNTERSIGN_MASTER_KEY.",
  parameters: {
    lost: repeatedFlag("lost", "ID", "Give up a master key that is lost for good, by the id that `status` shows."),
    yes: yesFlag
  },
  details: `Give every process COUNTERSIGN_MASTER_KEY=NEW,OLD first. It covers every organization, and can be stopped
and run again. The exit status is 1 while an old key is still needed.`,
  run: ({ lost, yes }, common) =>
    Effect.gen(function* () {
      if (lost.length > 0 && !yes) {
        const cost =
          "Payloads under a lost key stay unreadable, and approvals and denials from before may no longer apply."
        yield* confirm(cost, "Go on?")
      }
      const rotation = yield* (yield* PayloadService).rotateKey(yield* operatorContext(common), { lost })
      const { masterKeyId, rewrapped, remaining } = rotation
      const verdict =
        remaining === 0
          ? "No other key is needed."
          : `Keep the old key for ${count(remaining, "payload")}: a process still writes under it, or a row is damaged.`
      const text = `Wrapped ${count(rewrapped, "data key")} under master key ${masterKeyId}. ${verdict}`
      return { json: rotation, text, failed: remaining > 0 }
    })
})

const keyFingerprints = ledgerCommand({
  name: "key-fingerprints",
  summary: "Key the fingerprints of commands from now on, so that none confirms a guess at an input.",
  parameters: {
    replaceLost: toggle("replace-lost", "Make a new key, if the master key that wraps the present one is lost."),
    yes: yesFlag
  },
  details: `A new ledger has keyed fingerprints already. It covers every organization, and cannot be undone. Run it with the
COUNTERSIGN_MASTER_KEY that your processes have. After --replace-lost, restart them: an idempotency key from before is
then a conflict, and approvals and denials from before no longer apply.`,
  run: ({ replaceLost, yes }, common) =>
    Effect.gen(function* () {
      if (replaceLost && !yes) yield* confirm("Approvals and denials from before will no longer apply.", "Go on?")
      const keyed = yield* (yield* PayloadService).keyFingerprints(yield* operatorContext(common), { replaceLost })
      return { json: keyed, text: `Commands get keyed fingerprints${keyed.since ? ` from ${keyed.since}` : ""}.` }
    })
})

export const payloads: Group = {
  name: "payloads",
  summary: "Read, redact and hold the contents that entries refer to.",
  commands: [show, redact, hold, release, holds, rotateKey, keyFingerprints]
}
