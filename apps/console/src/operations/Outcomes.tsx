import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { Entry } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { commandIdOf } from "../ledger/Run.js"
import { links } from "../Place.js"
import { RiskBadge } from "../ui/Badges.js"
import { ChangeButton } from "../ui/Changes.js"
import { CommentField } from "../ui/Confirm.js"
import { Id, Name, Principal, TargetLink } from "../ui/Names.js"
import { Needs } from "../ui/Needs.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { Item, Section } from "./Section.js"

const Resolve = ({ entry }: { entry: Entry }): VNode => {
  const [action, target] = [<Text of={entry.actionName} />, <Name type={entry.targetType} id={entry.targetId} />]
  return (
    <ChangeButton
      label="Resolve"
      title="What happened?"
      verb="Record the outcome"
      subject={{
        Action: action,
        Target: target,
        "Sent by": <Principal type={entry.principalType} id={entry.principalId} />,
        "Sent at": <Time at={entry.occurredAt} />,
        Command: <Id of={commandIdOf(entry) ?? entry.id} />,
        "Caller's key": entry.idempotencyKey && <Id of={entry.idempotencyKey} />
      }}
      act={(answers) =>
        call("outcomes.resolve", {
          path: { id: entry.id },
          body: {
            outcome: answers("outcome") === "happened" ? "happened" : "did_not_happen",
            reason: answers("comment"),
            confirmed: true
          }
        })
      }
      receipt={
        <>
          The outcome of {action} on {target} is on record.
        </>
      }
      overtaken="This has left the list since you opened it. Its answer may have come, or someone may have resolved it."
    >
      <fieldset>
        <legend>Check the other system first. Your answer is final.</legend>
        <label>
          <input type="radio" name="outcome" value="happened" required /> It happened, and must not run again
        </label>
        <label>
          <input type="radio" name="outcome" value="did_not_happen" /> It did not happen, and may be sent again
        </label>
      </fieldset>
      <CommentField label="How you know" required />
    </ChangeButton>
  )
}

export const Outcomes = ({ title }: { title: string }): VNode => {
  const mayResolve = useMay("outcomes.resolve")
  return (
    <Section
      title={title}
      pages={usePages("outcomes.unresolved", {}, { every: pace.calm })}
      empty="No outcome is in doubt."
      needs={<Needs route="outcomes.resolve" to="resolve one" />}
    >
      {(entry) => (
        <Item
          key={entry.id}
          title={
            <>
              <a data-row href={links.entry(entry.id)}>
                <Text of={entry.actionName} />
              </a>
              <RiskBadge of={entry.evaluatedRisk} />
            </>
          }
          detail={
            <>
              Sent for <TargetLink of={entry} /> by <Principal type={entry.principalType} id={entry.principalId} /> on{" "}
              <Time at={entry.occurredAt} />, and never answered
            </>
          }
          id={
            <small>
              Command <Id of={commandIdOf(entry) ?? entry.id} />
            </small>
          }
        >
          {mayResolve && <Resolve entry={entry} />}
        </Item>
      )}
    </Section>
  )
}
