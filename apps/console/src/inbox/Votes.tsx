import type { VNode } from "preact"
import type { InboxItem } from "../api/Types.js"
import { Badge } from "../ui/Badges.js"
import { Card } from "../ui/Layout.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { counted, spanOf } from "../ui/Words.js"

type Requirement = InboxItem["requirements"][number]

const progressOf = ({ approvedBy, quorum }: Requirement): string =>
  `${approvedBy.length} of ${counted(quorum, "approval")}`

const eligibleFor = ({ approvers, approverScope, independent }: Requirement): string => {
  const who = [...(approvers ?? []), ...(approverScope ? [`holders of ${approverScope}`] : [])].join(" or ")
  return `From ${who || "anyone"}${independent ? ", independent of the requester" : ""}`
}

const Requirements = ({ of }: { of: ReadonlyArray<Requirement> }): VNode => (
  <ul class="items requirements" aria-label="Requirements">
    {of.map((requirement, at) => (
      <li key={at}>
        <div>
          <p class="headline">
            <Text of={eligibleFor(requirement)} />
          </p>
          {requirement.approvedBy.length > 0 && (
            <small>
              Approved by <Text of={requirement.approvedBy.join(", ")} />
            </small>
          )}
        </div>
        <Badge tone={requirement.approvedBy.length < requirement.quorum ? "waiting" : "good"}>
          {progressOf(requirement)}
        </Badge>
      </li>
    ))}
  </ul>
)

export const Votes = ({
  item: {
    approval: { votes },
    requirements
  }
}: {
  item: InboxItem
}): VNode => (
  <Card
    title="Votes"
    aside={
      <span class="muted">
        {requirements.length > 1 ? "Each requirement has to be met" : requirements.map(progressOf)}
      </span>
    }
  >
    {requirements.length > 1 && <Requirements of={requirements} />}
    {votes.length === 0 ? (
      <p class="muted">No one has voted.</p>
    ) : (
      <ul class="items">
        {votes.map(({ by, vote, at, comment, standing }) => (
          <li key={`${vote} ${by}`}>
            <div>
              <p class="headline">
                <strong>
                  <Text of={by} />
                </strong>
                {vote === "approve" ? <Badge tone="good">For</Badge> : <Badge tone="refused">Against</Badge>}
              </p>
              {standing && (
                <small>
                  And for {counted(standing.uses, "more call")} within {spanOf(standing.millis)}, for this{" "}
                  {standing.only}
                </small>
              )}
              {comment && (
                <blockquote>
                  <Text of={comment} block />
                </blockquote>
              )}
            </div>
            <small>
              <Time at={at} />
            </small>
          </li>
        ))}
      </ul>
    )}
  </Card>
)
