import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { Row } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { Badge } from "../ui/Badges.js"
import { ConfirmButton } from "../ui/Confirm.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { Corrections } from "./Corrections.js"
import { Item, Section } from "./Section.js"

type Session = Row<"envelopes.sessions">

const Remedies = ({ workerSession, task, leaseGeneration }: Session): VNode => (
  <>
    <ConfirmButton
      label="Rebind"
      title="Rebind this session?"
      verb="Rebind the session"
      act={(answers) =>
        call("envelopes.rebind", { body: { workerSession, task, leaseGeneration: answers("generation") } })
      }
    >
      <p>
        <Text of={workerSession} /> moves on from generation {leaseGeneration}, and its block is lifted.
      </p>
      <label class="field">
        New lease generation
        <input
          name="generation"
          required
          inputMode="numeric"
          pattern="\d+"
          defaultValue={`${BigInt(leaseGeneration) + 1n}`}
        />
      </label>
    </ConfirmButton>
    <ConfirmButton
      label="Unblock"
      title="Unblock this session?"
      verb="Unblock the session"
      act={() => call("envelopes.clearBlock", { body: { workerSession, task } })}
    >
      <p>
        <Text of={workerSession} /> may then act again, under generation {leaseGeneration}.
      </p>
    </ConfirmButton>
  </>
)

const Limit = ({ state, stopped, packages }: Session): VNode => {
  if (state === "blocked") return <Badge tone="bad">Blocked</Badge>
  if (stopped) return <Badge tone="bad">Stopped</Badge>
  return packages ? <Badge tone="waiting">Confined</Badge> : <Badge tone="good">Active</Badge>
}

const SessionItem = (session: Session): VNode => {
  const [mayOperate, mayCorrect] = [useMay("envelopes.clearBlock"), useMay("envelopes.correct")]
  const { workerSession, task, packages, leaseGeneration, changedAt, correctionWaits } = session
  return (
    <Item
      title={
        <>
          <Text of={workerSession} /> <Limit {...session} />
        </>
      }
      detail={
        <>
          Task <Text of={task} />, generation {leaseGeneration}, since <Time at={changedAt} />.
          {packages && (
            <>
              {" "}
              Keeps to <Text of={packages.join(", ")} />.
            </>
          )}
          {correctionWaits && " It has not received the last correction yet."}
        </>
      }
      error={session.blockReason}
    >
      {mayOperate && session.state === "blocked" && <Remedies {...session} />}
      {mayCorrect && <Corrections {...session} />}
    </Item>
  )
}

const SessionsIn = ({ state, ...words }: { state: Session["state"]; title: string; empty: string }): VNode => (
  <Section {...words} pages={usePages("envelopes.sessions", { state }, { every: pace.calm })}>
    {(session) => <SessionItem key={JSON.stringify([session.workerSession, session.task])} {...session} />}
  </Section>
)

export const Sessions = (): VNode => (
  <>
    <SessionsIn state="blocked" title="Blocked sessions" empty="No control session is blocked." />
    <SessionsIn state="active" title="Sessions" empty="No agent has a control session." />
  </>
)
