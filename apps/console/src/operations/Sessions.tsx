import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import { useMay } from "../api/Viewer.js"
import { Badge } from "../ui/Badges.js"
import { ChangeButton } from "../ui/Changes.js"
import { Needs } from "../ui/Needs.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { aboutSession, Corrections, type Session } from "./Corrections.js"
import { Item, Reason, Section } from "./Section.js"

/** The generation of the correction that blocked it, if that is ahead: under any other, the next would block it again. */
const nextGeneration = ({ leaseGeneration, blockReason }: Session): bigint => {
  const wanted = BigInt(/^An envelope for lease generation (\d+)/.exec(blockReason ?? "")?.[1] ?? 0)
  return wanted > BigInt(leaseGeneration) ? wanted : BigInt(leaseGeneration) + 1n
}

const Remedies = (session: Session): VNode => {
  const { workerSession, task, leaseGeneration, blockReason } = session
  const why = blockReason && <Reason of={blockReason} />
  return (
    <>
      <ChangeButton
        label="Rebind"
        title="Rebind this session?"
        verb="Rebind the session"
        act={(answers) =>
          call("envelopes.rebind", { body: { workerSession, task, leaseGeneration: answers("generation") } })
        }
        {...aboutSession(session, "is rebound, and no longer blocked.")}
      >
        {why}
        <p>It moves on from generation {leaseGeneration} for good, and its block is lifted.</p>
        <label class="field">
          New lease generation
          <input
            name="generation"
            required
            inputMode="numeric"
            pattern="\d+"
            defaultValue={`${nextGeneration(session)}`}
          />
          <small>Corrections for any other generation block it again.</small>
        </label>
      </ChangeButton>
      <ChangeButton
        label="Unblock"
        title="Unblock this session?"
        verb="Unblock the session"
        act={() => call("envelopes.clearBlock", { body: { workerSession, task } })}
        {...aboutSession(session, "is no longer blocked.")}
      >
        {why}
        <p>It may then act again, under generation {leaseGeneration}.</p>
      </ChangeButton>
    </>
  )
}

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
      {mayOperate && session.state === "blocked" && <Remedies key={changedAt} {...session} />}
      {mayCorrect && <Corrections {...session} />}
    </Item>
  )
}

const SessionsIn = ({ state, ...words }: { state: Session["state"]; title: string; empty: string }): VNode => (
  <Section
    {...words}
    needs={
      <>
        {state === "blocked" && <Needs route="envelopes.rebind" to="rebind or unblock one" />}
        <Needs route="envelopes.correct" to="stop, confine or instruct an agent" />
      </>
    }
    pages={usePages("envelopes.sessions", { state }, { every: pace.calm })}
  >
    {(session) => <SessionItem key={JSON.stringify([session.workerSession, session.task])} {...session} />}
  </Section>
)

export const Sessions = ({ title }: { title: string }): VNode => (
  <>
    <SessionsIn state="blocked" title="Blocked sessions" empty="No control session is blocked." />
    <SessionsIn state="active" title={title} empty="No agent has a control session." />
  </>
)
