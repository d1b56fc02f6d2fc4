import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { StandingApproval } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { links } from "../Place.js"
import { ChangeButton } from "../ui/Changes.js"
import { CommentField } from "../ui/Confirm.js"
import { Id, Name, People, Principal } from "../ui/Names.js"
import { Needs } from "../ui/Needs.js"
import { Text } from "../ui/Text.js"
import { TimeLeft } from "../ui/Time.js"
import { counted } from "../ui/Words.js"
import { Item, Section } from "./Section.js"

const Reach = (standing: StandingApproval): VNode => (
  <span>
    <Text of={standing.actionName} /> on <Name type={standing.targetType} id={standing.targetId} /> by{" "}
    <Principal type={standing.principalType} id={standing.principalId} />
  </span>
)

const Revoke = (standing: StandingApproval): VNode => (
  <ChangeButton
    label="Revoke"
    title="Revoke this standing approval?"
    verb="Revoke the standing approval"
    danger
    act={(answers) =>
      call("approvals.revokeStanding", { path: { id: standing.id }, body: { comment: answers("comment") || null } })
    }
    subject={{
      Covers: <Reach {...standing} />,
      "Given by": <People ids={standing.grantedBy} />,
      Id: <Id of={standing.id} />
    }}
    receipt={
      <>
        The standing approval of <Reach {...standing} /> is revoked.
      </>
    }
    overtaken="This has left the list since you opened it. It may have ended, or someone may have revoked it."
  >
    <p>It stops for good, and later calls wait for a person again.</p>
    <CommentField />
  </ChangeButton>
)

export const Standing = ({ title }: { title: string }): VNode => {
  const mayRevoke = useMay("approvals.revokeStanding")
  const pages = usePages("approvals.listStanding", { status: "active" }, { every: pace.calm })
  return (
    <Section
      title={title}
      needs={<Needs route="approvals.revokeStanding" to="revoke one" />}
      pages={pages}
      empty="No call is approved ahead of time."
    >
      {(standing) => (
        <Item
          key={standing.id}
          title={
            <a data-row href={links.request(standing.approvalId)}>
              <Reach {...standing} />
            </a>
          }
          detail={
            <>
              {standing.only === "command" ? "One exact command" : "Any input"} · from{" "}
              <People ids={standing.grantedBy} /> · {standing.used.toLocaleString()} of {counted(standing.uses, "call")}{" "}
              used · <TimeLeft until={standing.expiresAt} />
            </>
          }
          id={<Id of={standing.id} />}
        >
          {mayRevoke && <Revoke {...standing} />}
        </Item>
      )}
    </Section>
  )
}
