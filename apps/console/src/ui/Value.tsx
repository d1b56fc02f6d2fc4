import type { VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import type { PayloadContents } from "../api/Types.js"
import { type Line, linesOf } from "./Lines.js"
import { Notice } from "./States.js"
import { Text } from "./Text.js"
import { hasUnseen } from "./Unseen.js"

const firstBudget = 20_000

const Member = ({ depth, label, kind, text, cut }: Line): VNode => (
  <li style={{ "--depth": depth }}>
    {label !== undefined && (
      <span class="label">{typeof label === "number" ? `[${label}]` : <Text of={label || '""'} />}</span>
    )}
    {kind !== "group" && (
      <span class={kind}>
        <Text of={text} block />
        {cut && "…"}
      </span>
    )}
  </li>
)

/** JSON, one member a line. A string is drawn as a tinted box, so that nothing inside it can pass for another member. */
export const Value = ({ of }: { of: unknown }): VNode => {
  const [budget, setBudget] = useState(firstBudget)
  const { lines, whole } = useMemo(() => linesOf(of, budget), [of, budget])
  return (
    <>
      {lines.some(({ label, text }) => hasUnseen(`${label}${text}`)) && (
        <Notice tone="waiting" icon="alert">
          This holds invisible or direction-changing characters. Each is shown by its code.
        </Notice>
      )}
      <ul class="value">
        {lines.map((line) => (
          <Member {...line} />
        ))}
      </ul>
      {!whole && (
        <Notice tone="waiting" icon="alert">
          This is long, and only its beginning is shown.{" "}
          <button class="link" onClick={() => setBudget(budget * 4)}>
            Show more of it
          </button>
        </Notice>
      )}
    </>
  )
}

const whyNotWhole: Readonly<Record<Exclude<PayloadContents["status"], "found">, string>> = {
  redacted: "Parts of this have been redacted.",
  erased: "This has been erased.",
  pending: "This has not been fetched yet.",
  missing: "This is missing from its store.",
  altered: "This no longer matches the hash in the ledger, so it is not shown."
}

export const Contents = ({ of: { status, contents } }: { of: PayloadContents }): VNode => (
  <>
    {status !== "found" && (
      <Notice tone={status === "altered" ? "bad" : "plain"} icon="alert">
        {whyNotWhole[status]}
      </Notice>
    )}
    {contents !== undefined && <Value of={contents} />}
  </>
)
