import { Approval, ApprovalService } from "@countersign/approvals"
import { maybe } from "@countersign/model"
import { Effect, Schema } from "effect"
import { type StaffTool, staffTool, text } from "./StaffTool.js"

type ApprovingTool = StaffTool<ApprovalService>

const request: ApprovingTool = staffTool({
  name: "request_action_approval",
  description:
    "Asks for approval of a call that you will make, without making it. If that call already has an open request, " +
    "this returns it. Only for tools that always need approval, and that you may call yourself.",
  operation: "approvals.request",
  action: {
    targetType: "tool",
    commandTargetField: "tool",
    kind: "create",
    effect: "database"
  },
  input: Schema.Struct({
    tool: text("The name of the tool."),
    input: Schema.Unknown.annotations({ description: "Exactly the input that the call will have." }),
    assignee: maybe(text("The id of the one user who may decide. It is ignored if the request is already open."))
  }),
  output: Approval,
  run: (input, { context, control }) =>
    Effect.flatMap(ApprovalService, ({ request }) => request(context, { ...input, reasonCode: control.reasonCode }))
})

const decision = (verb: "approve" | "deny", effect: string): ApprovingTool =>
  staffTool({
    name: `${verb}_action_approval`,
    description: `${effect} The decision is final, and is made in the name of the person whom you act for. No one can decide their own request.`,
    operation: `approvals.${verb}`,
    action: {
      targetType: "approval",
      commandTargetField: "approvalId",
      kind: "update",
      risk: "high",
      confirmation: "required",
      effect: "database"
    },
    input: Schema.Struct({
      approvalId: text("The request's id."),
      comment: maybe(text("A reason. It is kept in the ledger for good."))
    }),
    output: Approval,
    run: (input, { context, control }) =>
      Effect.flatMap(ApprovalService, (approvals) =>
        approvals[verb](context, { ...input, confirmed: control.confirmed })
      )
  })

export const approvingTools: ReadonlyArray<ApprovingTool> = [
  request,
  decision("approve", "Approves a pending request. The command runs when its requester repeats the call."),
  decision("deny", "Denies a pending request. The requester is shown the comment.")
]
