import type { VNode } from "preact"
import { useState } from "preact/hooks"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { Delegation } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { links } from "../Place.js"
import { Badge } from "../ui/Badges.js"
import { ChangeButton } from "../ui/Changes.js"
import { CommentField } from "../ui/Confirm.js"
import { Icon } from "../ui/Icon.js"
import { Id, Principal } from "../ui/Names.js"
import { Needs } from "../ui/Needs.js"
import { Text } from "../ui/Text.js"
import { TimeLeft } from "../ui/Time.js"
import { counted } from "../ui/Words.js"
import { Item, Section } from "./Section.js"

const Lender = (of: Delegation): VNode => <Principal type={of.parentPrincipalType} id={of.parentPrincipalId} />
const Holder = (of: Delegation): VNode => <Principal type={of.childPrincipalType} id={of.childPrincipalId} />

const budgetOf = ({ used, budget, usesLeft }: Delegation): string => {
  if (usesLeft === null) return "No limit on calls"
  if (budget !== null && usesLeft === budget - used)
    return `${usesLeft.toLocaleString()} of ${counted(budget, "call")} left`
  return `${counted(usesLeft, "call")} left, which is all that a delegation above it has`
}

const scopesOf = ({ scopes }: Delegation): VNode => <Text of={scopes.join(", ") || "No scopes"} />

const Revoke = (delegation: Delegation): VNode => (
  <ChangeButton
    label="Revoke"
    title="Revoke this delegation?"
    verb="Revoke the delegation"
    danger
    subject={{
      From: <Lender {...delegation} />,
      To: <Holder {...delegation} />,
      Scopes: scopesOf(delegation),
      Delegation: <Id of={delegation.id} />
    }}
    act={(answers) =>
      call("delegations.revoke", { path: { id: delegation.id }, body: { comment: answers("comment") || null } })
    }
    receipt={
      <>
        The delegation to <Holder {...delegation} /> is revoked.
      </>
    }
    overtaken="This has left the list since you opened it. It may have ended, or someone may have revoked it."
  >
    <p>It stops for good, and so does every delegation that was made from it.</p>
    <CommentField />
  </ChangeButton>
)

const Search = ({ onSearch }: { onSearch: (text: string) => void }): VNode => (
  <form
    role="search"
    class="search"
    onSubmit={(event) => {
      event.preventDefault()
      onSearch(String(new FormData(event.currentTarget).get("text")).trim())
    }}
  >
    <Icon name="search" />
    <input
      type="search"
      name="text"
      aria-label="Search delegations"
      placeholder="Search by id, principal or scope"
      onInput={({ currentTarget }) => currentTarget.value === "" && onSearch("")}
    />
  </form>
)

const endings = { revoked: "Revoked", expired: "Expired", exhausted: "Used up" }

/** A search takes in those that have ended, since "it was revoked" is an answer and "no match" is not. */
export const Delegations = ({ title }: { title: string }): VNode => {
  const mayRevoke = useMay("delegations.revoke")
  const [text, setText] = useState("")
  return (
    <Section
      title={title}
      pages={usePages("delegations.list", text ? { text } : { status: "active" }, { every: pace.calm })}
      empty={text ? "No delegation matches, in force or ended." : "No one is acting on lent authority."}
      tools={<Search onSearch={setText} />}
      needs={<Needs route="delegations.revoke" to="revoke one" />}
    >
      {(delegation) => (
        <Item
          key={delegation.id}
          title={
            <>
              <a data-row href={links.entriesWith({ delegationId: delegation.id })}>
                <Lender {...delegation} /> → <Holder {...delegation} />
              </a>
              {delegation.status !== "active" && <Badge tone="plain">{endings[delegation.status]}</Badge>}
            </>
          }
          detail={
            <>
              {scopesOf(delegation)}
              {delegation.status === "active" && (
                <>
                  {" "}
                  · {budgetOf(delegation)} · <TimeLeft until={delegation.expiresAt} />
                </>
              )}
            </>
          }
          id={<Id of={delegation.id} />}
        >
          {mayRevoke && delegation.status === "active" && <Revoke {...delegation} />}
        </Item>
      )}
    </Section>
  )
}
