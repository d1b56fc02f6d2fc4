import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { Row } from "../api/Types.js"
import { useMay } from "../api/Viewer.js"
import { ConfirmButton } from "../ui/Confirm.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { Item, Section } from "./Section.js"

const Remedies = ({ workerSession, task, leaseGeneration }: Row<"envelopes.sessions">): VNode => (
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

export const Sessions = (): VNode => {
  const mayOperate = useMay("envelopes.clearBlock")
  const pages = usePages("envelopes.sessions", { state: "blocked" }, { every: pace.calm })
  return (
    <Section title="Blocked sessions" pages={pages} empty="No control session is blocked.">
      {(session) => (
        <Item
          key={JSON.stringify([session.workerSession, session.task])}
          title={<Text of={session.workerSession} />}
          detail={
            <>
              Task <Text of={session.task} />, generation {session.leaseGeneration}, since{" "}
              <Time at={session.changedAt} />
            </>
          }
          error={session.blockReason}
        >
          {mayOperate && <Remedies {...session} />}
        </Item>
      )}
    </Section>
  )
}
