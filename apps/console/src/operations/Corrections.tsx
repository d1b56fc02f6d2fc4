import type { VNode } from "preact"
import { call } from "../api/Client.js"
import type { Row } from "../api/Types.js"
import { type Answers, ConfirmButton } from "../ui/Confirm.js"
import { Text } from "../ui/Text.js"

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

export const Corrections = ({ workerSession, task, stopped, packages }: Row<"envelopes.sessions">): VNode => {
  const send = (answers: Answers, change?: { stopped: boolean } | { packages: typeof packages }): Promise<unknown> =>
    call("envelopes.correct", {
      body: { workerSession, task, instruction: answers("instruction") || undefined, ...change }
    })
  const worker = <Text of={workerSession} />
  // Each has a key, so that a refresh closes an open dialog and never turns its Stop into a Resume.
  return (
    <>
      {stopped ? (
        <ConfirmButton
          key="resume"
          label="Resume"
          title="Let this agent go on?"
          verb="Resume the agent"
          act={(answers) => send(answers, { stopped: false })}
        >
          <p>{worker} may act again, as confined as it was.</p>
          <InstructionField />
        </ConfirmButton>
      ) : (
        <ConfirmButton
          key="stop"
          label="Stop"
          title="Stop this agent?"
          verb="Stop the agent"
          danger
          act={(answers) => send(answers, { stopped: true })}
        >
          <p>Every call of {worker} is refused from now on, reads too. A command that has started is not stopped.</p>
          <InstructionField />
        </ConfirmButton>
      )}
      <ConfirmButton
        label="Confine"
        title="Confine this agent?"
        verb="Set the packages"
        act={(answers) => send(answers, { packages: listOf(answers("packages")) })}
      >
        <p>{worker} may then call only the actions of these packages.</p>
        <label class="field">
          Packages
          <input name="packages" defaultValue={packages?.join(", ") ?? ""} />
          <small>With commas between, such as file.read, web.fetch. Leave it empty to lift the limit.</small>
        </label>
        <InstructionField />
      </ConfirmButton>
      <ConfirmButton
        label="Instruct"
        title="Instruct this agent?"
        verb="Send the instruction"
        act={(answers) => send(answers)}
      >
        <p>The limits of {worker} stay as they are.</p>
        <InstructionField required />
      </ConfirmButton>
    </>
  )
}
