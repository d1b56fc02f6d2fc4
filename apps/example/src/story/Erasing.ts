import { randomUUID } from "node:crypto"
import { AuthorizationDenied, LedgerStore, PayloadService, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { createPerson } from "../office/People.js"
import { agent, privacyOfficer } from "./Cast.js"
import { type Chapter, check, refused } from "./Chapter.js"

export const erasing: Chapter = {
  title: "A traveller asks to be forgotten",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const ledger = yield* LedgerStore
    const payloads = yield* PayloadService
    const idempotencyKey = randomUUID()
    const person = { name: "Ines Imaginary", email: `ines.${idempotencyKey}@example.test` }
    const { personId } = (yield* gate.call(agent, createPerson, person, { idempotencyKey })).value
    const subject = `person:${personId}`

    const { entry } = yield* ledger.appendAs(
      agent,
      { actionName: "complaint.receive", targetType: "complaint", targetId: idempotencyKey },
      { attachments: [{ payloadKind: "letter", subjects: [subject], contents: { text: "The hotel had no roof." } }] }
    )
    const read = payloads.read(privacyOfficer, { entryId: entry.id, reasonCode: "access_request" })
    yield* check((yield* read)[0]?.status === "found", "Priya reads the traveller's complaint, and that is recorded.")

    yield* payloads.hold(privacyOfficer, { subject, reason: "Open dispute" })
    const { reason } = yield* refused(AuthorizationDenied, payloads.erase(privacyOfficer, { subject }))
    yield* check(reason === "LegalHold", `While a dispute is open, erasure is refused (${reason}).`)

    yield* payloads.release(privacyOfficer, { subject, reason: "Settled" })
    const { erased, complete } = yield* payloads.erase(privacyOfficer, { subject })
    yield* check(
      complete && erased === 2 && (yield* read)[0]?.status === "erased",
      "Once it is settled, the complaint and the input that created the person are erased. The entries stay."
    )
  })
}
