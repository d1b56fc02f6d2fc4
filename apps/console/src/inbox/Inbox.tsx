import type { VNode } from "preact"
import type { Approval, InboxItem, PayloadContents } from "../api/Types.js"
import { links } from "../Place.js"
import { RiskBadge } from "../ui/Badges.js"
import { Name } from "../ui/Names.js"
import { Empty, Paged } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { TimeLeft } from "../ui/Time.js"
import { usePending } from "./Pending.js"
import { Request } from "./Request.js"
import { Summary, useSummaries } from "./Summaries.js"

interface RowProps {
  readonly approval: Approval
  readonly summary: PayloadContents | null | undefined
  readonly current: boolean
}

const Row = ({ approval, summary, current }: RowProps): VNode => (
  <li>
    <a data-row href={links.request(approval.id)} aria-current={current ? "page" : undefined}>
      <strong>
        <Text of={approval.actionName} />
      </strong>
      <RiskBadge of={approval.risk} />
      <span class="wide">
        <Name type={approval.targetType} id={approval.targetId} />
      </span>
      {summary && (
        <span class="wide">
          <Summary of={summary} />
        </span>
      )}
      {!!approval.rules?.decidedBy.length && (
        <small class="wide">
          Held by <Text of={approval.rules.decidedBy.join(", ")} />
        </small>
      )}
      <small>
        <Name type={approval.requestedByPrincipalType} id={approval.requestedByPrincipalId} />
      </small>
      <small>
        <TimeLeft until={approval.expiresAt} />
      </small>
    </a>
  </li>
)

const Group = ({
  title,
  items,
  summaries,
  id
}: {
  title: string
  items: ReadonlyArray<InboxItem>
  summaries: ReturnType<typeof useSummaries>
  id: string | undefined
}): VNode => (
  <>
    <h2>{title}</h2>
    <ul aria-label={title}>
      {items.map(({ approval }) => (
        <Row key={approval.id} approval={approval} summary={summaries[approval.id]} current={approval.id === id} />
      ))}
    </ul>
  </>
)

export const Inbox = ({ id }: { id: string | undefined }): VNode => {
  const { pages, mine, others } = usePending()
  const summaries = useSummaries([...mine, ...others])
  const nothing = (
    <Empty icon="check" title="Nothing waits for you">
      New requests appear here by themselves.
    </Empty>
  )
  return (
    <div class={`inbox ${id ? "open" : pages.data?.rows.length === 0 ? "clear" : ""}`}>
      <section class="queue" aria-label="Pending requests">
        {id ? <p class="title">Inbox</p> : <h1 class="title">Inbox</h1>}
        <Paged pages={pages} empty={nothing}>
          {() => (
            <>
              {mine.length > 0 ? (
                <Group title="Waiting for you" items={mine} summaries={summaries} id={id} />
              ) : (
                !pages.hasNextPage && nothing
              )}
              {others.length > 0 && <Group title="Waiting for others" items={others} summaries={summaries} id={id} />}
            </>
          )}
        </Paged>
      </section>
      {id ? (
        <Request key={id} id={id} />
      ) : (
        <div class="unchosen">
          <Empty icon="inbox" title="No request is open">
            Move through the list with <kbd>j</kbd> and <kbd>k</kbd>, and open one with <kbd>Enter</kbd>.
          </Empty>
        </div>
      )}
    </div>
  )
}
