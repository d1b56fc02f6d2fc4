// A shell line or an edit in a terminal. Each line of someone else's text has a mark of ours before it.
import { type DescribedPart, inert, type Preview } from "@countersign/model"
import { count, section } from "./Layout.js"

const quoted = (text: string): string =>
  text
    .split("\n")
    .map((line) => `| ${inert(line)}`)
    .join("\n")

export const partsText = (parts: ReadonlyArray<DescribedPart>, more = 0): string =>
  [
    ...parts.map(({ text, why }) => `${quoted(text)}\n    ${inert(why)}`),
    ...(more > 0 ? [`And ${count(more, "more reason")}, further on in the line.`] : [])
  ].join("\n")

export const previewText = (preview: Preview | undefined): string => {
  if (preview === undefined) return ""
  if (preview.kind === "edit") {
    const diff = preview.diff.map(({ mark, text }) => `${mark} ${inert(text)}`)
    return (
      section("Files", preview.files.map((file) => quoted(inert(file))).join("\n")) + section("Change", diff.join("\n"))
    )
  }
  const { line, folder, parts, more } = preview
  return (
    section("Line", quoted(line)) +
    section("Folder", folder && quoted(inert(folder))) +
    section("Needs approval", partsText(parts, more))
  )
}
