import type { ComponentChildren, VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, useAnswer } from "../api/Queries.js"
import type { Answer, Row } from "../api/Types.js"
import { Badge } from "../ui/Badges.js"
import { ChangeButton } from "../ui/Changes.js"
import { CommentField } from "../ui/Confirm.js"
import { Card } from "../ui/Layout.js"
import { Loaded } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { localTime } from "../ui/Time.js"
import { counted, spanOf } from "../ui/Words.js"
import { useNoWorker } from "./Health.js"
import { Item, Reason } from "./Section.js"

type Exporter = Row<"exporters.list">

const lagOf = ({ behind, exact, lagSeconds }: Exporter): string =>
  behind === 0 && exact
    ? "Up to date"
    : `${exact ? "" : "At least "}${counted(behind, "entry", "entries")} behind, the oldest by ${spanOf(lagSeconds * 1000)}`

const nextStepOf = (
  { state, failures, nextAttemptAt, waitsForWorker }: Exporter,
  noWorker: boolean
): string | false => {
  if (state === "paused") return failures > 0 && "it is not tried again until it is resumed"
  if (noWorker) return "it goes on when a worker is started"
  if (waitsForWorker) return "no worker has taken it up, so check that it is in their configuration"
  return nextAttemptAt !== null && `next attempt ${localTime(nextAttemptAt)}`
}

const words = {
  pause: [
    "Pause",
    "Pause this exporter?",
    "Pause the exporter",
    "is paused.",
    "It has been paused since you opened this."
  ],
  resume: [
    "Resume",
    "Resume this exporter?",
    "Resume the exporter",
    "is resumed.",
    "It has been resumed since you opened this."
  ],
  retry: [
    "Retry now",
    "Retry this exporter now?",
    "Retry the exporter",
    "is due now. Its error stays until an attempt succeeds.",
    "It has recovered, or been paused, since you opened this."
  ]
} as const

interface OperateProps {
  readonly on: Exporter
  readonly change: keyof typeof words
  readonly children: ComponentChildren
}

const Operate = ({ on, on: { name }, change, children }: OperateProps): VNode => {
  const [label, title, verb, done, overtaken] = words[change]
  return (
    <ChangeButton
      {...{ label, title, verb, overtaken }}
      pointless
      subject={{
        Exporter: <Text of={name} />,
        Progress: lagOf(on),
        "Last error": on.lastError && <Reason of={on.lastError} />
      }}
      act={(answers) => call(`exporters.${change}`, { path: { name }, body: { comment: answers("comment") || null } })}
      receipt={
        <>
          The exporter <Text of={name} /> {done}
        </>
      }
    >
      <p>{children}</p>
      <CommentField />
    </ChangeButton>
  )
}

const ExporterItem = (exporter: Exporter): VNode => {
  const { name, state, failures, lastError } = exporter
  // A worker holds its exporters before its first heartbeat.
  const noWorker = useNoWorker() && state !== "running"
  const isAlone = state !== "paused" && (noWorker || exporter.waitsForWorker)
  const badge = {
    running: <Badge tone="good">Running</Badge>,
    paused: <Badge tone={failures > 0 ? "bad" : "waiting"}>{failures > 0 ? "Paused after a failure" : "Paused"}</Badge>,
    failing: <Badge tone="bad">Failing</Badge>,
    stopped: <Badge tone="waiting">Waiting for a worker</Badge>
  }[isAlone ? "stopped" : state]
  return (
    <Item
      title={
        <>
          <Text of={name} /> {badge}
        </>
      }
      detail={[lagOf(exporter), failures > 1 && `${failures} failures in a row`, nextStepOf(exporter, noWorker)]
        .filter(Boolean)
        .join(" · ")}
      error={lastError}
      errorIsOld={isAlone}
    >
      {state === "failing" && (
        <Operate key="retry" on={exporter} change="retry">
          It stops waiting, even if its receiver asked it to, and sends the same entries again.
        </Operate>
      )}
      {state === "paused" ? (
        <Operate key="resume" on={exporter} change="resume">
          {failures > 0
            ? "It sends the entries that failed again, so its receiver may get some of them twice. Mend the cause first."
            : "It goes on from where it was paused, so no entry is skipped."}
        </Operate>
      ) : (
        <Operate key="pause" on={exporter} change="pause">
          It keeps its place while it is paused, so no entry is skipped.
        </Operate>
      )}
    </Item>
  )
}

/** Someone is probably watching to see whether it recovers. */
const paceOf = (answer: Answer<"exporters.list"> | undefined): number =>
  answer?.data.some(({ state }) => state === "failing" || state === "stopped") ? pace.live : pace.calm

export const Exporters = ({ title }: { title: string }): VNode => (
  <Card title={title}>
    <Loaded query={useAnswer("exporters.list", {}, { every: paceOf })}>
      {({ data }) =>
        data.length === 0 ? (
          <p class="muted">No worker has started an exporter.</p>
        ) : (
          <ul class="items">
            {data.map((exporter) => (
              <ExporterItem key={exporter.name} {...exporter} />
            ))}
          </ul>
        )
      }
    </Loaded>
  </Card>
)
