import { lacks, operations } from "@countersign/access"
import { type Approval, ApprovalService, ineligibility, requirementsMet, tallyOf } from "@countersign/approvals"
import { Callers } from "@countersign/ledger"
import type { Caller } from "@countersign/model"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import type { InboxItem } from "../api/Inbox.js"
import { asCaller, type Handlers } from "./Handler.js"

/** The two checks of the caller that a vote has to pass, in the same order. */
const itemFor = (caller: Caller, approval: Approval): InboxItem => {
  const refusal = lacks(caller, operations["approvals.approve"]) ?? ineligibility(approval, caller)
  const met = refusal ? [] : requirementsMet(approval, caller)
  return {
    approval,
    ineligible: refusal ? { reason: refusal.reason, detail: refusal.message } : null,
    requirements: tallyOf(approval).map((tally, at) => ({ ...tally, callerCounts: met.includes(at) }))
  }
}

export const inbox: Handlers<"inbox", ApprovalService | Callers> = HttpApiBuilder.group(api, "inbox", (handlers) =>
  Effect.map(Effect.all([ApprovalService, Callers]), ([approvals, callers]) =>
    handlers
      .handle("list", ({ urlParams }) =>
        asCaller(({ context, organizationId }) =>
          Effect.zipWith(
            callers.admit(context),
            approvals.list({ ...urlParams, status: "pending", organizationId }),
            (caller, page) => ({ ...page, data: page.data.map((approval) => itemFor(caller, approval)) })
          )
        )
      )
      .handle("get", ({ path }) =>
        asCaller(({ context, organizationId }) =>
          Effect.zipWith(callers.admit(context), approvals.get(path.id, { organizationId }), itemFor)
        )
      )
  )
)
