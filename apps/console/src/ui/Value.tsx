import type { VNode } from "preact"
import { useMemo, useState } from "preact/hooks"
import type { PayloadContents } from "../api/Types.js"
import { type Line, linesOf } from "./Lines.js"
import { Notice } from "./States.js"
import { Text } from "./Text.js"
import { hasUnseen } from "./Unseen.js"
import { counted } from "./Words.js"

export interface Folding {
  readonly lines: ReadonlyArray<Line>
  /** Nothing is folded. */
  readonly whole: boolean
  readonly unfold: () => void
}

/** For a page that has to know whether all of a value is shown. */
export const useFolding = (value: unknown, firstStep = 0): Folding => {
  const [step, setStep] = useState(firstStep)
  const lines = useMemo(() => (value === undefined ? [] : linesOf(value, step)), [value, step])
  return { lines, whole: lines.every(({ folded }) => folded === 0), unfold: () => setStep(step + 1) }
}

const Member = ({ depth, label, kind, text, folded, unfold }: Line & Pick<Folding, "unfold">): VNode => (
  <li style={{ "--depth": depth }}>
    {label !== undefined && (
      <span class="label">{typeof label === "number" ? `[${label}]` : <Text of={label || '""'} />}</span>
    )}
    {(kind === "string" || kind === "literal") && (
      <span class={kind}>
        <Text of={text} block />
      </span>
    )}
    {folded > 0 && (
      <button type="button" class="fold waiting" onClick={unfold}>
        … {counted(folded, kind === "rest" ? "more member" : "more character")}
      </button>
    )}
  </li>
)

const Members = ({ of: { lines, unfold } }: { of: Folding }): VNode => (
  <>
    {lines.some(({ label, text }) => hasUnseen(`${label}${text}`)) && (
      <Notice tone="waiting" icon="alert">
        This holds invisible or direction-changing characters. Each is shown by its code.
      </Notice>
    )}
    <ul class="value">
      {lines.map((line) => (
        <Member {...line} unfold={unfold} />
      ))}
    </ul>
  </>
)

/** JSON, one member a line. A string is drawn as a tinted box, so that nothing inside it can pass for another member. */
export const Value = ({ of }: { of: unknown }): VNode => <Members of={useFolding(of)} />

/** With nothing folded, for a value that its reader vouches for and has already unfolded once. */
export const WholeValue = ({ of }: { of: unknown }): VNode => <Members of={useFolding(of, Infinity)} />

const whyNotWhole: Readonly<Record<Exclude<PayloadContents["status"], "found">, string>> = {
  redacted: "Parts of this have been redacted.",
  erased: "This has been erased.",
  pending: "A worker has not fetched this yet. If fetching fails, this page shows an operator why.",
  missing: "This is missing from its store.",
  altered: "This no longer matches the hash in the ledger, so it is not shown."
}

export const Contents = ({
  of: { status, contents },
  folding
}: {
  of: PayloadContents
  folding?: Folding | undefined
}): VNode => (
  <>
    {status !== "found" && (
      <Notice tone={status === "altered" ? "bad" : "plain"} icon="alert">
        {whyNotWhole[status]}
      </Notice>
    )}
    {contents !== undefined && (folding ? <Members of={folding} /> : <Value of={contents} />)}
  </>
)
