import type { VNode } from "preact"
import type { Me, RouteName } from "../api/Types.js"
import { may, useViewer } from "../api/Viewer.js"
import { Card, PageHeader } from "../ui/Layout.js"
import { Needs } from "../ui/Needs.js"
import { Delegations } from "./Delegations.js"
import { Exporters } from "./Exporters.js"
import { Health } from "./Health.js"
import { Jobs } from "./Jobs.js"
import { Outcomes } from "./Outcomes.js"
import { Sessions } from "./Sessions.js"
import { Standing } from "./Standing.js"

const sections: ReadonlyArray<readonly [RouteName, title: string, (props: { title: string }) => VNode]> = [
  ["outcomes.unresolved", "Unknown outcomes", Outcomes],
  ["envelopes.sessions", "Sessions", Sessions],
  ["exporters.list", "Exporters", Exporters],
  ["jobs.list", "Failing jobs", Jobs],
  ["approvals.listStanding", "Standing approvals", Standing],
  ["delegations.list", "Delegations", Delegations]
]

export const mayOpenOperations = (me: Me): boolean => sections.some(([route]) => may(me, route))

export const Operations = (): VNode => {
  const me = useViewer()
  return (
    <div class="page narrow">
      <PageHeader title="Operations" />
      <Health />
      {sections.map(([route, title, Section]) =>
        may(me, route) ? (
          <Section key={route} title={title} />
        ) : (
          <Card key={route} title={title}>
            <Needs route={route} to="see these" />
          </Card>
        )
      )}
    </div>
  )
}
