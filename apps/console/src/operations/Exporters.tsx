import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, useAnswer } from "../api/Queries.js"
import type { Row } from "../api/Types.js"
import { Badge, type Tone } from "../ui/Badges.js"
import { CommentField, ConfirmButton } from "../ui/Confirm.js"
import { Card } from "../ui/Layout.js"
import { Loaded } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { localTime } from "../ui/Time.js"
import { counted, inWords, spanOf } from "../ui/Words.js"
import { Item } from "./Section.js"

type Exporter = Row<"exporters.list">

const tones: Readonly<Record<Exporter["state"], Tone>> = {
  running: "good",
  paused: "waiting",
  failing: "bad",
  stopped: "plain"
}

const progressOf = ({ behind, exact, lagSeconds, failures, nextAttemptAt }: Exporter): string =>
  [
    behind === 0 && exact
      ? "Up to date"
      : `${exact ? "" : "At least "}${counted(behind, "entry", "entries")} behind, the oldest by ${spanOf(lagSeconds * 1000)}`,
    failures > 0 && `${counted(failures, "failure")} in a row`,
    nextAttemptAt && `next attempt ${localTime(nextAttemptAt)}`
  ]
    .filter(Boolean)
    .join(" · ")

const Switch = ({ name, state }: Exporter): VNode => {
  const change = state === "paused" ? "resume" : "pause"
  return (
    <ConfirmButton
      label={inWords(change)}
      title={`${inWords(change)} this exporter?`}
      verb={`${inWords(change)} the exporter`}
      act={(answers) => call(`exporters.${change}`, { path: { name }, body: { comment: answers("comment") || null } })}
    >
      <p>
        <Text of={name} /> keeps its place while it is paused, so no entry is skipped.
      </p>
      <CommentField />
    </ConfirmButton>
  )
}

export const Exporters = (): VNode => (
  <Card title="Exporters">
    <Loaded query={useAnswer("exporters.list", {}, { every: pace.calm })}>
      {({ data }) =>
        data.length === 0 ? (
          <p class="muted">No worker has started an exporter.</p>
        ) : (
          <ul class="items">
            {data.map((exporter) => (
              <Item
                key={exporter.name}
                title={
                  <>
                    <Text of={exporter.name} />
                    <Badge tone={tones[exporter.state]}>{inWords(exporter.state)}</Badge>
                  </>
                }
                detail={progressOf(exporter)}
                error={exporter.lastError}
              >
                <Switch {...exporter} />
              </Item>
            ))}
          </ul>
        )
      }
    </Loaded>
  </Card>
)
