import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { Approval, Input } from "../api/Types.js"
import type { Answers } from "../ui/Confirm.js"
import { spanOf } from "../ui/Words.js"

type Most = NonNullable<Approval["policy"]["standing"]>

const usualSeconds = [15 * 60, 3600, 8 * 3600, 24 * 3600, 7 * 24 * 3600]

/** What `StandingFields` were answered with. */
export const standingOf = (answers: Answers): Input<"approvals.approve">["body"]["standing"] =>
  answers("only") === ""
    ? null
    : {
        only: answers("only") === "command" ? "command" : "target",
        forSeconds: Number(answers("for")),
        uses: Number(answers("uses"))
      }

/** It starts at this request alone, and offers no more than the policy permits. */
export const StandingFields = ({
  most,
  shared,
  hasTarget
}: {
  most: Most
  shared: boolean
  hasTarget: boolean
}): VNode => {
  const [only, setOnly] = useState("")
  const longest = Math.floor(most.millis / 1000)
  const choice = (value: string, label: string): VNode => (
    <label>
      <input type="radio" name="only" value={value} checked={only === value} onChange={() => setOnly(value)} /> {label}
    </label>
  )
  return (
    <>
      <fieldset>
        <legend>Later calls by this requester</legend>
        {choice("", "Ask each time")}
        {choice("command", "Also allow this exact command again")}
        {hasTarget && choice("target", "Also allow this action on this target, with any input")}
      </fieldset>
      {only !== "" && (
        <div class="pair">
          <label class="field">
            For how long
            <select name="for">
              {[...usualSeconds.filter((seconds) => seconds < longest), longest].map((seconds) => (
                <option key={seconds} value={seconds}>
                  {spanOf(seconds * 1000)}
                </option>
              ))}
            </select>
          </label>
          <label class="field">
            How many calls
            <input type="number" name="uses" min={1} max={most.uses} defaultValue={most.uses} required />
          </label>
          {shared && (
            <small>It is given only if enough approvers ask for it, and then as the least that any gave.</small>
          )}
        </div>
      )}
    </>
  )
}
