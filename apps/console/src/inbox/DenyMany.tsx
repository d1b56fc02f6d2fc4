import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { call, RequestFailed } from "../api/Client.js"
import type { Approval } from "../api/Types.js"
import { links } from "../Place.js"
import { CommentField, Confirm } from "../ui/Confirm.js"
import { Id, Name } from "../ui/Names.js"
import { Text } from "../ui/Text.js"
import { counted } from "../ui/Words.js"

interface DenyManyProps {
  readonly approvals: ReadonlyArray<Approval>
  readonly onDone: () => void
  readonly onClose: () => void
}

/** Each denial is a vote of its own, so some can be refused. The dialog then keeps those, each with its reason. */
export const DenyMany = ({ approvals, onDone, onClose }: DenyManyProps): VNode => {
  const [left, setLeft] = useState<ReadonlyArray<{ approval: Approval; why?: string }>>(
    approvals.map((approval) => ({ approval }))
  )

  const tried = left.some(({ why }) => why !== undefined)

  const denyAll = async (comment: string | null): Promise<void> => {
    const refused: Array<(typeof left)[number]> = []
    let halted = false
    for (const { approval } of left) {
      try {
        if (halted) refused.push({ approval })
        else await call("approvals.deny", { path: { id: approval.id }, body: { confirmed: true, comment } })
      } catch (error) {
        if (!(error instanceof RequestFailed)) throw error
        refused.push({ approval, why: error.message })
        // Any other failure is not about this request, and the rest would only meet it too.
        halted = error.status !== 403 && error.status !== 409
      }
    }
    if (refused.length === 0) return
    setLeft(refused)
    const denied = approvals.length - refused.length
    throw new Error(`Denied ${denied} of ${approvals.length}. The list shows what is left, and why.`)
  }

  return (
    <Confirm
      title={`Deny ${counted(approvals.length, "request")}?`}
      verb={tried ? "Try again" : "Confirm denial"}
      danger
      act={(answers) => denyAll(answers("comment") || null)}
      onDone={onDone}
      onClose={onClose}
    >
      <ul class="chosen" aria-label="Requests to deny" tabIndex={0}>
        {left.map(({ approval, why }) => (
          <li key={approval.id}>
            <Text of={approval.actionName} /> on <Name type={approval.targetType} id={approval.targetId} />
            <p class="muted">
              <Id of={approval.id} />
            </p>
            {why && (
              <blockquote class="bad">
                <Text of={why} />{" "}
                <a href={links.request(approval.id)} onClick={onClose}>
                  Open it
                </a>
              </blockquote>
            )}
          </li>
        ))}
      </ul>
      {!tried && <p>None of these commands will run. Each requester is told, with your comment.</p>}
      <CommentField />
    </Confirm>
  )
}
