import type { VNode } from "preact"
import { codePointOf, splitUnseen } from "./Unseen.js"

/**
 * Every text that someone else wrote goes through this. Its direction is fixed, so that a right-to-left first letter
 * cannot turn the rest around. Unless it is a `block`, a line feed is marked too, so that a name cannot fake a line.
 */
export const Text = ({ of, block = false }: { of: string; block?: boolean }): VNode => (
  <bdi dir="ltr" class="text">
    {splitUnseen(of).map((part, at) => {
      if (at % 2 === 1) return <Mark of={part} />
      return block ? part : part.split(/(\n)/).map((line) => (line === "\n" ? <Mark of={line} /> : line))
    })}
  </bdi>
)

const Mark = ({ of }: { of: string }): VNode => (
  <mark class="unseen" title="A character that would not be visible">
    {codePointOf(of)}
  </mark>
)
