import type { ComponentChildren, VNode } from "preact"
import type { Pages } from "../api/Queries.js"
import { Card } from "../ui/Layout.js"
import { Paged } from "../ui/States.js"
import { Text } from "../ui/Text.js"

interface SectionProps<Row> {
  readonly title: string
  readonly pages: Pages<Row>
  readonly empty: string
  readonly children: (row: Row) => VNode
}

export const Section = <Row,>({ title, pages, empty, children }: SectionProps<Row>): VNode => {
  const amount = pages.data?.rows.length
  return (
    <Card title={title} aside={!!amount && <span class="muted">{`${amount}${pages.hasNextPage ? "+" : ""}`}</span>}>
      <Paged pages={pages} empty={<p class="muted">{empty}</p>}>
        {(rows) => <ul class="items">{rows.map(children)}</ul>}
      </Paged>
    </Card>
  )
}

interface ItemProps {
  readonly title: ComponentChildren
  readonly detail: ComponentChildren
  readonly error?: string | null
  /** What can be done about it. */
  readonly children: ComponentChildren
}

export const Item = ({ title, detail, error, children }: ItemProps): VNode => (
  <li>
    <div>
      <p class="headline">{title}</p>
      <small>{detail}</small>
      {error && (
        <blockquote class="bad">
          <Text of={error} block />
        </blockquote>
      )}
    </div>
    <div class="buttons">{children}</div>
  </li>
)
