import type { VNode } from "preact"
import type { Me, RouteName } from "../api/Types.js"
import { may, useViewer } from "../api/Viewer.js"
import { PageHeader } from "../ui/Layout.js"
import { Delegations } from "./Delegations.js"
import { Exporters } from "./Exporters.js"
import { Jobs } from "./Jobs.js"
import { Outcomes } from "./Outcomes.js"
import { Sessions } from "./Sessions.js"
import { Standing } from "./Standing.js"

const sections: ReadonlyArray<readonly [RouteName, () => VNode]> = [
  ["outcomes.unresolved", Outcomes],
  ["envelopes.sessions", Sessions],
  ["exporters.list", Exporters],
  ["jobs.list", Jobs],
  ["approvals.listStanding", Standing],
  ["delegations.list", Delegations]
]

export const sectionsFor = (me: Me): typeof sections => sections.filter(([route]) => may(me, route))

export const Operations = (): VNode => (
  <div class="page narrow">
    <PageHeader title="Operations" />
    {sectionsFor(useViewer()).map(([route, Section]) => (
      <Section key={route} />
    ))}
  </div>
)
