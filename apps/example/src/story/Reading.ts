import { LedgerStore, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { listInvoices } from "../office/Invoices.js"
import { getPerson } from "../office/People.js"
import { agent } from "./Cast.js"
import { type Chapter, check } from "./Chapter.js"

export const reading: Chapter = {
  title: "What it reads is on record",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const ledger = yield* LedgerStore

    const person = yield* gate.call(agent, getPerson, { personId: "per_ada" }, { reasonCode: "visa_check" })
    const { sensitiveReadDetail: detail } = yield* ledger.get(person.entryId ?? "")
    yield* check(
      detail?.reasonCode === "visa_check",
      `It reads a passport. The entry says why (${detail?.reasonCode}) and what (${detail?.disclosedFieldSet?.join(", ")}).`
    )

    const invoices = yield* gate.call(agent, listInvoices, {})
    const { targetId } = yield* ledger.get(invoices.entryId ?? "")
    yield* check(targetId === "default", `It lists ${invoices.value.length} invoices, which is recorded too.`)
  })
}
