import type { ComponentChildren, VNode } from "preact"
import { call } from "../api/Client.js"
import type { Row } from "../api/Types.js"
import { ChangeButton } from "../ui/Changes.js"
import type { Answers } from "../ui/Confirm.js"
import { Id } from "../ui/Names.js"
import { Text } from "../ui/Text.js"

export type Session = Row<"envelopes.sessions">

/** What each of a session's dialogs says of it. `done` completes a sentence that starts with its name. */
export const aboutSession = (
  { workerSession, task }: Session,
  done: string
): { subject: Record<string, VNode>; receipt: ComponentChildren; overtaken: string } => ({
  subject: { Session: <Id of={workerSession} />, Task: <Text of={task} /> },
  receipt: (
    <>
      <Text of={workerSession} /> {done}
    </>
  ),
  overtaken: "This session has changed since you opened this. Cancel to see how it stands now."
})

const InstructionField = ({ required = false }: { required?: boolean }): VNode => (
  <label class="field">
    {required ? "Instruction" : "Instruction (optional)"}
    <textarea name="instruction" rows={3} required={required} />
    <small>The agent is given it before its next tool call, marked as an operator's.</small>
  </label>
)

const listOf = (text: string): ReadonlyArray<string> | null => {
  const names = text.split(",").flatMap((name) => name.trim() || [])
  return names.length > 0 ? names : null
}

export const Corrections = (session: Session): VNode => {
  const { workerSession, task, stopped, packages } = session
  const send = (answers: Answers, change?: { stopped: boolean } | { packages: typeof packages }): Promise<unknown> =>
    call("envelopes.correct", {
      body: { workerSession, task, instruction: answers("instruction") || undefined, ...change }
    })
  return (
    <>
      {stopped ? (
        <ChangeButton
          key="resume"
          label="Resume"
          title="Let this agent go on?"
          verb="Resume the agent"
          act={(answers) => send(answers, { stopped: false })}
          {...aboutSession(session, "may go on.")}
        >
          <p>It may act again, as confined as it was.</p>
          <InstructionField />
        </ChangeButton>
      ) : (
        <ChangeButton
          key="stop"
          label="Stop"
          title="Stop this agent?"
          verb="Stop the agent"
          danger
          act={(answers) => send(answers, { stopped: true })}
          {...aboutSession(session, "is stopped.")}
        >
          <p>Its every call is refused from now on, reads too. A command that has started is not stopped.</p>
          <InstructionField />
        </ChangeButton>
      )}
      <ChangeButton
        key={JSON.stringify(packages)}
        label="Confine"
        title="Confine this agent?"
        verb="Set the packages"
        act={(answers) => send(answers, { packages: listOf(answers("packages")) })}
        {...aboutSession(session, "has its new limits.")}
      >
        <p>It may then call only the actions of these packages.</p>
        <label class="field">
          Packages
          <input name="packages" defaultValue={packages?.join(", ") ?? ""} />
          <small>With commas between, such as file.read, web.fetch. Leave it empty to lift the limit.</small>
        </label>
        <InstructionField />
      </ChangeButton>
      <ChangeButton
        label="Instruct"
        title="Instruct this agent?"
        verb="Send the instruction"
        act={(answers) => send(answers)}
        {...aboutSession(session, "gets the instruction before its next call.")}
      >
        <p>Its limits stay as they are.</p>
        <InstructionField required />
      </ChangeButton>
    </>
  )
}
