import type { ComponentChildren, VNode } from "preact"
import type { Pages } from "../api/Queries.js"
import { Card } from "../ui/Layout.js"
import { Paged } from "../ui/States.js"
import { Text } from "../ui/Text.js"

interface SectionProps<Row> {
  readonly title: string
  readonly pages: Pages<Row>
  readonly empty: string
  /** Above the rows. */
  readonly tools?: ComponentChildren
  /** Why rows lack their buttons. */
  readonly needs?: ComponentChildren
  readonly children: (row: Row) => VNode
}

export const Section = <Row,>({ title, pages, empty, tools, needs, children }: SectionProps<Row>): VNode => {
  const amount = pages.data?.rows.length
  return (
    <Card title={title} aside={!!amount && <span class="muted">{`${amount}${pages.hasNextPage ? "+" : ""}`}</span>}>
      {tools}
      {!!amount && needs}
      <Paged pages={pages} empty={<p class="muted">{empty}</p>}>
        {(rows) => <ul class="items">{rows.map(children)}</ul>}
      </Paged>
    </Card>
  )
}

export const Reason = ({ of, old = false }: { of: string; old?: boolean | undefined }): VNode => (
  <blockquote class={old ? "muted" : "bad"}>
    {old && "When a worker last tried: "}
    <Text of={of} block />
  </blockquote>
)

interface ItemProps {
  readonly title: ComponentChildren
  readonly detail: ComponentChildren
  readonly id?: ComponentChildren
  readonly error?: string | null
  /** No worker is there to try again, so the error may no longer hold. */
  readonly errorIsOld?: boolean
  /** What can be done about it. */
  readonly children: ComponentChildren
}

export const Item = ({ title, detail, id, error, errorIsOld, children }: ItemProps): VNode => (
  <li>
    <div>
      <p class="headline">{title}</p>
      <small>{detail}</small>
      {id && <p class="muted">{id}</p>}
      {error && <Reason of={error} old={errorIsOld} />}
    </div>
    <div class="buttons">{children}</div>
  </li>
)
