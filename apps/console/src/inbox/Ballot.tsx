import { targetNarrows } from "@countersign/model/plain"
import type { ComponentChildren, VNode } from "preact"
import { useState } from "preact/hooks"
import { call } from "../api/Client.js"
import { readable } from "../api/Messages.js"
import type { Approval, InboxItem, Me, PayloadContents } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { SignInAgain } from "../SignInAgain.js"
import { RiskBadge } from "../ui/Badges.js"
import { type Answers, CommentField, Confirm, stayOpen } from "../ui/Confirm.js"
import { Id, Name, Principal } from "../ui/Names.js"
import { Text } from "../ui/Text.js"
import { spanOf } from "../ui/Words.js"
import { endOfAuthority, hasVoted, isMe, isOpen, stillNeeded, type Vote } from "./Eligibility.js"
import { Ending } from "./Outcome.js"
import { StandingFields, standingOf } from "./StandingFields.js"
import { Summary } from "./Summaries.js"

export type Move = Vote | "withdraw" | "reopen"

/** Why the viewer's vote in favour would be refused, or lead to nothing. */
export const barToApproval = (item: InboxItem): ComponentChildren => {
  const { unmet, approval } = item
  const ended = endOfAuthority(item)
  if (ended || unmet === null) return ended
  if (unmet.reason !== "SignInTooOld") return <Text of={readable(unmet.detail)} />
  return (
    <div class="again">
      Approving this needs a sign-in within the last {spanOf(approval.policy.signedInWithinMillis ?? 0)}.{" "}
      <SignInAgain />
    </div>
  )
}

/** What has happened, since its dialog was opened, that stands in the way of a move. */
export const obstacleTo = (move: Move, item: InboxItem, me: Me): ComponentChildren => {
  const { approval, ineligible } = item
  const tooLate = (words: string): VNode => (
    <>
      {words} <Ending item={item} />
    </>
  )
  if (move === "withdraw") return !isOpen(approval) && tooLate("It can no longer be withdrawn.")
  if (move === "reopen") return approval.reopened && "The denial has already been lifted."
  if (hasVoted(approval, me, move)) return `Your vote to ${move} is already on record, and nothing can be added to it.`
  if (approval.status !== "pending") return tooLate("Your vote came too late and was not recorded.")
  return ineligible ? <Text of={readable(ineligible.detail)} /> : move === "approve" && barToApproval(item)
}

/** The server answers a repeat with a success and keeps the first, so this says whether what was typed is on record. */
const send = async (move: Move, { id }: Approval, answers: Answers, me: Me): Promise<boolean> => {
  const [path, comment] = [{ id }, answers("comment") || null]
  if (move === "withdraw") {
    const { cancellation } = await call("approvals.cancel", { path, body: { comment } })
    return isMe(me, cancellation?.by.id ?? null) && cancellation?.comment === comment
  }
  const standing = move === "approve" ? standingOf(answers) : null
  const { votes } = await call(`approvals.${move}`, {
    path,
    body: { confirmed: true, comment, ...(standing && { standing }) }
  })
  const kept = votes.find(({ by, vote }) => isMe(me, by) && vote === move)
  return move === "reopen" || (kept?.comment === comment && !kept.standing === !standing)
}

const afterMyVote = (item: InboxItem): string => {
  const more = stillNeeded(item, { afterMine: true })
  return more ? `After yours, it needs ${more}.` : "The requester may then run this exact command, once."
}

const wordsFor = (move: Move, item: InboxItem): readonly [title: string, verb: string, consequence: string] => {
  switch (move) {
    case "approve":
      return ["Approve this request?", "Confirm approval", afterMyVote(item)]
    case "deny":
      return [
        "Deny this request?",
        "Confirm denial",
        "The command will not run. The requester is told, with your comment."
      ]
    case "reopen":
      return [
        "Lift the denial?",
        "Confirm reopening",
        "Nothing runs yet. The requester may ask again, and that needs new votes."
      ]
    case "withdraw": {
      const { decidedAt, standingId } = item.approval
      const standing = standingId ? " The standing approval that it gave ends too." : ""
      return [
        decidedAt ? "Withdraw the approval?" : "Withdraw this request?",
        "Confirm withdrawal",
        `The command will not run. Unlike after a denial, the requester may ask again at once.${standing}`
      ]
    }
  }
}

interface BallotProps {
  readonly item: InboxItem
  readonly asked: Move
  readonly summary: PayloadContents | null | undefined
  readonly onDone: (move: Move) => void
  readonly onClose: () => void
}

/** What a dialog says of the request that it is about. */
export const subjectOf = (approval: Approval): Readonly<Record<string, VNode>> => ({
  Action: (
    <span class="headline">
      <Text of={approval.actionName} /> <RiskBadge of={approval.risk} />
    </span>
  ),
  Target: <Name type={approval.targetType} id={approval.targetId} />,
  "Asked by": <Principal type={approval.requestedByPrincipalType} id={approval.requestedByPrincipalId} />,
  Request: <Id of={approval.id} />
})

/** It outlasts any change of the request, so that what was typed is never lost. Only its reader changes its question. */
export const Ballot = ({ item, item: { approval }, asked, summary, onDone, onClose }: BallotProps): VNode => {
  const me = useViewer()
  const [{ move, about }, setQuestion] = useState({ move: asked, about: item })
  const [title, verb] = wordsFor(move, about)
  const [, , consequence] = wordsFor(move, item)
  const isUsable = approval.status === "approved" && isOpen(approval)
  // Someone who was about to deny can still stop the command, until its approval is used.
  const wayOut = move === "deny" && isUsable && (
    <>
      It is too late to deny. <Ending item={item} />{" "}
      <button type="button" class="link" onClick={() => setQuestion({ move: "withdraw", about: item })}>
        Withdraw the approval instead
      </button>
    </>
  )
  return (
    <Confirm
      title={title}
      verb={verb}
      danger={move === "deny" || move === "withdraw"}
      subject={{
        Summary: summary && (
          <strong>
            <Summary of={summary} most={300} />
          </strong>
        ),
        ...subjectOf(approval)
      }}
      obstacle={wayOut || obstacleTo(move, item, me)}
      caution={isUsable && about.approval.status === "pending" && <Ending item={item} />}
      act={async (answers) => (await send(move, approval, answers, me)) || stayOpen}
      onDone={() => onDone(move)}
      onClose={onClose}
    >
      <p>{consequence}</p>
      {move === "approve" && approval.policy.standing && (
        <StandingFields
          hasTarget={targetNarrows(approval)}
          most={approval.policy.standing}
          shared={item.requirements.length > 1 || approval.policy.quorum > 1}
        />
      )}
      <CommentField />
    </Confirm>
  )
}
