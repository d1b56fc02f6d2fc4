import type { ComponentChildren, VNode } from "preact"
import { outline } from "../api/Outline.js"
import type { Answer, Entry } from "../api/Types.js"
import { links } from "../Place.js"
import { Badge, EntryBadge, RiskBadge } from "../ui/Badges.js"
import { Card, Facts, PageHeader } from "../ui/Layout.js"
import { Id, Principal, PrincipalLink, TargetLink } from "../ui/Names.js"
import { Loaded, Notice } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { Value } from "../ui/Value.js"
import { inWords } from "../ui/Words.js"
import { Chain } from "./Chain.js"
import { Seal } from "./Evidence.js"
import { Hydration } from "./Hydration.js"
import { Payloads } from "./Payloads.js"
import { commandIdOf, runs, useExplanation } from "./Run.js"
import { Since } from "./Since.js"

/** For an entry that does not hold its command itself, such as a vote, a result or a reversal. */
const Command = ({ of }: { of: Entry }): VNode => (
  <Payloads title="Command" entry={of}>
    <p>
      <a href={links.entry(of.id)}>
        <code>
          <Text of={of.routeOrToolName ?? of.actionName} />
        </code>
      </a>
      , called by <Principal type={of.principalType} id={of.principalId} />
    </p>
  </Payloads>
)

/** A field that the ledger can filter by links to the entries that share its value. */
const fieldOf = (name: string, value: unknown): ComponentChildren => {
  if (value === null) return null
  if (typeof value === "object") return <Value of={value} />
  const text = <Text of={String(value)} block />
  return outline.entryFilters.includes(name) ? <a href={links.entriesWith({ [name]: String(value) })}>{text}</a> : text
}

const Explained = ({ explanation }: { explanation: Answer<"entries.explain"> }): VNode => {
  const { entry, outcome, approval, command } = explanation
  const run = outcome && runs[outcome.state]
  const commandId = commandIdOf(entry)
  const fields = Object.entries(entry).map(([name, value]) => [inWords(name), fieldOf(name, value)])
  return (
    <>
      <PageHeader title={<Text of={entry.actionName} />} tab={`Entry: ${entry.actionName}, ${entry.targetId}`}>
        {run ? <Badge tone={run.tone}>{run.label}</Badge> : <EntryBadge of={entry.status} request={approval?.status} />}
        <RiskBadge of={entry.evaluatedRisk} />
        <Time at={entry.occurredAt} />
      </PageHeader>
      <Since of={explanation} />
      {run && (
        <Notice tone={run.tone} icon={run.icon}>
          <strong>{run.sentence}</strong> This entry records its start.{" "}
          {outcome.entryId && <a href={links.entry(outcome.entryId)}>Open the entry of its outcome</a>}
        </Notice>
      )}
      <div class="columns">
        <div>
          <Card title="Entry">
            <Facts
              of={{
                Summary: entry.summary && <Text of={entry.summary} block />,
                By: <PrincipalLink type={entry.principalType} id={entry.principalId} />,
                "Delegated by": entry.delegatedByPrincipalId && (
                  <Principal type={entry.delegatedByPrincipalType ?? ""} id={entry.delegatedByPrincipalId} />
                ),
                Target: <TargetLink of={entry} />,
                Id: <Id of={entry.id} />,
                "Command id": commandId && <Id of={commandId} />
              }}
            />
            <details>
              <summary>Every field</summary>
              <Facts of={Object.fromEntries(fields)} />
            </details>
          </Card>
          {command && command.id !== entry.id && <Command of={command} />}
          <Chain explanation={explanation} />
        </div>
        <div>
          <Hydration entry={entry} />
          <Payloads title="Payloads" entry={entry} />
          <Seal id={entry.id} />
        </div>
      </div>
    </>
  )
}

export const EntryPage = ({ id }: { id: string }): VNode => {
  const explanation = useExplanation(id)
  return (
    <div class="page">
      {!explanation.data && explanation.error && <PageHeader title="Entry" />}
      <Loaded query={explanation}>{(data) => <Explained explanation={data} />}</Loaded>
    </div>
  )
}
