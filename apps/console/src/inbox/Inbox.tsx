import type { VNode } from "preact"
import { pace, type Pages, usePages } from "../api/Queries.js"
import type { Approval, InboxItem } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { links } from "../Place.js"
import { RiskBadge } from "../ui/Badges.js"
import { Name } from "../ui/Names.js"
import { Empty, Paged } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { TimeLeft } from "../ui/Time.js"
import { Request } from "./Request.js"
import { awaits } from "./Standing.js"

const usePending = (every?: number): Pages<InboxItem> =>
  usePages("inbox.list", { limit: 200 }, { every, whenHidden: true })

/** How many requests wait for the viewer, if any. This is what keeps the list fresh, on every page. */
export const useWaiting = (): string | undefined => {
  const me = useViewer()
  const { data, hasNextPage } = usePending(pace.live)
  const amount = data?.rows.filter((item) => awaits(item, me)).length
  return amount ? `${amount}${hasNextPage ? "+" : ""}` : undefined
}

const Row = ({ approval, current }: { approval: Approval; current: boolean }): VNode => (
  <li>
    <a data-row href={links.request(approval.id)} aria-current={current ? "page" : undefined}>
      <strong>
        <Text of={approval.actionName} />
      </strong>
      <RiskBadge of={approval.risk} />
      <span class="wide">
        <Name type={approval.targetType} id={approval.targetId} />
      </span>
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
  id
}: {
  title: string
  items: ReadonlyArray<InboxItem>
  id: string | undefined
}): VNode => (
  <>
    <h2>{title}</h2>
    <ul aria-label={title}>
      {items.map(({ approval }) => (
        <Row key={approval.id} approval={approval} current={approval.id === id} />
      ))}
    </ul>
  </>
)

export const Inbox = ({ id }: { id: string | undefined }): VNode => {
  const me = useViewer()
  const pending = usePending()
  const nothing = (
    <Empty icon="check" title="Nothing waits for you">
      A new request appears here as soon as it is made.
    </Empty>
  )
  return (
    <div class={`inbox ${id ? "open" : ""}`}>
      <section class="queue" aria-label="Pending requests">
        {id ? <p class="title">Inbox</p> : <h1 class="title">Inbox</h1>}
        <Paged pages={pending} empty={nothing}>
          {(rows) => {
            const byExpiry = rows.toSorted((a, b) => a.approval.expiresAt.localeCompare(b.approval.expiresAt))
            const { mine, others } = Object.groupBy(byExpiry, (item) => (awaits(item, me) ? "mine" : "others"))
            return (
              <>
                {mine ? <Group title="Waiting for you" items={mine} id={id} /> : !pending.hasNextPage && nothing}
                {others && <Group title="Waiting for others" items={others} id={id} />}
              </>
            )
          }}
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
