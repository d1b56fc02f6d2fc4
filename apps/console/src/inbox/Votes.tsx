import type { VNode } from "preact"
import type { Approval } from "../api/Types.js"
import { Badge } from "../ui/Badges.js"
import { Card } from "../ui/Layout.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { counted } from "../ui/Words.js"

export const Votes = ({ approval: { votes, policy } }: { approval: Approval }): VNode => (
  <Card
    title="Votes"
    aside={
      <span class="muted">
        {votes.filter(({ vote }) => vote === "approve").length} of {counted(policy.quorum, "approval")}
      </span>
    }
  >
    {votes.length === 0 ? (
      <p class="muted">No one has voted.</p>
    ) : (
      <ul class="items">
        {votes.map(({ by, vote, at, comment }) => (
          <li key={`${vote} ${by}`}>
            <div>
              <p class="headline">
                <strong>
                  <Text of={by} />
                </strong>
                {vote === "approve" ? <Badge tone="good">For</Badge> : <Badge tone="refused">Against</Badge>}
              </p>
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
