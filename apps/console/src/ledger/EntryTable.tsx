import type { VNode } from "preact"
import type { Entry } from "../api/Types.js"
import { links } from "../Place.js"
import { RiskBadge, StatusBadge } from "../ui/Badges.js"
import { PrincipalLink, TargetLink } from "../ui/Names.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"

export const EntryTable = ({ entries }: { entries: ReadonlyArray<Entry> }): VNode => (
  <table class="entries" aria-label="Entries">
    <thead>
      <tr>
        {["Time", "Action", "By", "Target", "Risk", "Status"].map((heading) => (
          <th key={heading} scope="col">
            {heading}
          </th>
        ))}
      </tr>
    </thead>
    <tbody>
      {entries.map((entry) => (
        <tr key={entry.id}>
          <td class="time">
            <Time at={entry.occurredAt} />
          </td>
          <td class="action">
            <a data-row href={links.entry(entry.id)}>
              <Text of={entry.actionName} />
            </a>
            {entry.summary && (
              <small>
                <Text of={entry.summary.slice(0, 200)} />
              </small>
            )}
          </td>
          <td class="by">
            <PrincipalLink type={entry.principalType} id={entry.principalId} />
          </td>
          <td class="target">
            <TargetLink of={entry} />
          </td>
          <td class="level">
            <RiskBadge of={entry.evaluatedRisk} />
          </td>
          <td class="status">
            <StatusBadge of={entry.status} />
          </td>
        </tr>
      ))}
    </tbody>
  </table>
)
