import type { VNode } from "preact"
import type { Approval, InboxItem } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { links } from "../Place.js"
import { toneOf } from "../ui/Badges.js"
import { Notice } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { hasVoted, stillNeeded } from "./Eligibility.js"

/** What became of a request that is no longer pending. */
export const Ending = ({ approval }: { approval: Approval }): VNode => {
  const { principal } = useViewer()
  const { status, decidedByPrincipalId: by, usedByActionId } = approval
  const who = principal.type === "user" && principal.id === by ? "You" : <Text of={by ?? ""} />
  switch (status) {
    case "approved":
      return (
        <>
          <strong>{who} approved this.</strong>{" "}
          {usedByActionId ? (
            <>
              The requester has used the approval. <a href={links.entry(usedByActionId)}>See what happened</a>
            </>
          ) : (
            "The command runs when the requester sends it again."
          )}
          {approval.standingId && " The votes also gave a standing approval."}
        </>
      )
    case "denied":
      return (
        <>
          <strong>{who} denied this.</strong>{" "}
          {approval.reopened ? "The denial has been lifted, so it may be asked for again." : "The command did not run."}
        </>
      )
    case "expired":
      return (
        <>
          <strong>This expired</strong> on <Time at={approval.expiresAt} />, and the command did not run.
        </>
      )
    case "cancelled":
      return (
        <>
          <strong>This was withdrawn.</strong> {approval.comment && <Text of={approval.comment} />}
        </>
      )
    default:
      return <strong>This was superseded, by a newer request, a change of policy or a standing approval.</strong>
  }
}

/** Where a request stands for the viewer, unless it simply waits for their vote. */
export const Outcome = ({ item }: { item: InboxItem }): VNode | null => {
  const { approval, ineligible } = item
  const me = useViewer()
  if (approval.status !== "pending") {
    return (
      <Notice tone={toneOf[approval.status]} icon={approval.status === "approved" ? "check" : "info"}>
        <Ending approval={approval} />
      </Notice>
    )
  }
  if (ineligible) {
    return (
      <Notice icon="lock">
        <strong>You may not decide this.</strong> <Text of={ineligible.detail} />
      </Notice>
    )
  }
  return hasVoted(approval, me) ? (
    <Notice tone="waiting" icon="check">
      <strong>You voted to approve.</strong> It needs {stillNeeded(item)}.
    </Notice>
  ) : null
}
