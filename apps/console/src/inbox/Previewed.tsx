import type { DiffLine, Preview } from "@countersign/model/plain"
import type { VNode } from "preact"
import { Facts } from "../ui/Layout.js"
import { Notice } from "../ui/States.js"
import { Text } from "../ui/Text.js"

/** More would stall the page. The whole input is below, where it can be read on. */
const [mostLines, mostCharacters] = [1000, 50_000]

const tones = { "+": "good", "-": "bad", "@": "plain", " ": undefined }

const Source = ({ of }: { of: string }): VNode => (
  <code class="source">
    <Text of={of} block />
  </code>
)

const Diff = ({ of }: { of: ReadonlyArray<DiffLine> }): VNode => (
  <ul class="diff" aria-label="Change">
    {of.map(({ mark, text }) => (
      <li class={tones[mark]}>
        <span>{mark}</span>
        <Text of={text} />
      </li>
    ))}
  </ul>
)

const factsOf = (preview: Preview): Parameters<typeof Facts>[0]["of"] => {
  if (preview.kind === "edit") return { Files: preview.files.map((file) => <Source of={file} />) }
  const { line, folder, parts, more } = preview
  return {
    Line: <Source of={line} />,
    Folder: folder && <Source of={folder} />,
    "Needs approval": parts.length > 0 && (
      <ul class="faults" aria-label="Needs approval">
        {parts.map(({ text, why }) => (
          <li>
            <Source of={text} />
            <Text of={why} />
          </li>
        ))}
        {more > 0 && <li>And {more} more, further on in the line.</li>}
      </ul>
    )
  }
}

const isTooLong = (preview: Preview): boolean => {
  const texts = preview.kind === "line" ? [preview.line] : [...preview.files, ...preview.diff.map(({ text }) => text)]
  return texts.length > mostLines || texts.join("").length > mostCharacters
}

/** All of a shell line or an edit, or none of it: a beginning could pass for the whole. */
export const Previewed = ({ of }: { of: Preview }): VNode => (
  <>
    {isTooLong(of) ? (
      <Notice tone="waiting" icon="alert">
        This {of.kind} is too long to lay out. Read it below, or with countersign approvals show.
      </Notice>
    ) : (
      <>
        <Facts of={factsOf(of)} />
        {of.kind === "edit" && <Diff of={of.diff} />}
      </>
    )}
    <h3>The whole input</h3>
  </>
)
