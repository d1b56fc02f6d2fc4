// A shell line or an edit, laid out for an approver. It is shown beside the whole input, and never in its place.
import { type DescribedPart, describeParts, isShellLine, lineText, type RecordedPart } from "./LineParts.js"

export interface DiffLine {
  /** `@` starts a heading. */
  readonly mark: "@" | "+" | "-" | " "
  readonly text: string
}

export type Preview =
  | Readonly<{
      kind: "line"
      line: string
      folder: string | undefined
      parts: ReadonlyArray<DescribedPart>
      /** Reasons that were not recorded. */
      more: number
    }>
  | Readonly<{ kind: "edit"; files: ReadonlyArray<string>; diff: ReadonlyArray<DiffLine> }>

interface Request {
  readonly actionName: string
  readonly rules?:
    Readonly<{ parts?: ReadonlyArray<RecordedPart> | undefined; moreParts?: number | undefined }> | null | undefined
}

const isText = (value: unknown): value is string => typeof value === "string"

const marked = (mark: DiffLine["mark"], lines: ReadonlyArray<string>): ReadonlyArray<DiffLine> =>
  lines.map((text) => ({ mark, text }))

const linesOf = (text: string): ReadonlyArray<string> => (text === "" ? [] : text.split("\n"))

/** The lines that both texts start and end with are kept, and all between them is replaced. It leaves no line out. */
const diffOf = (old: ReadonlyArray<string>, now: ReadonlyArray<string>): ReadonlyArray<DiffLine> => {
  const shorter = Math.min(old.length, now.length)
  let [head, tail] = [0, 0]
  while (head < shorter && old[head] === now[head]) head++
  while (head + tail < shorter && old.at(-tail - 1) === now.at(-tail - 1)) tail++
  return [
    ...marked(" ", old.slice(0, head)),
    ...marked("-", old.slice(head, old.length - tail)),
    ...marked("+", now.slice(head, now.length - tail)),
    ...marked(" ", old.slice(old.length - tail))
  ]
}

const ofEdit = ({ old, new: now, all }: Readonly<Record<string, unknown>>): ReadonlyArray<DiffLine> =>
  isText(old) && isText(now)
    ? [{ mark: "@", text: all ? "Wherever this occurs" : "Where this occurs" }, ...diffOf(linesOf(old), linesOf(now))]
    : []

const ofPatch = (text: string): DiffLine => {
  const mark = text[0]
  return mark === "+" || mark === "-" || mark === " " ? { mark, text: text.slice(1) } : { mark: "@", text }
}

const written = (heading: string, text: unknown): ReadonlyArray<DiffLine> =>
  isText(text) ? [{ mark: "@", text: heading }, ...marked("+", linesOf(text))] : []

/** Undefined for any other command. The file itself is not at hand, so a diff has only what the input says. */
export const previewOf = ({ actionName, rules }: Request, input: unknown): Preview | undefined => {
  const { command, cwd, path, paths, content, edits, cell, patch }: Readonly<Record<string, unknown>> = Object(input)
  if (isShellLine(command) && (actionName === "shell.run" || isText(cwd) || rules?.parts)) {
    const [folder, parts] = [isText(cwd) ? cwd : undefined, describeParts(command, rules?.parts ?? [])]
    return { kind: "line", line: lineText(command), folder, parts, more: rules?.moreParts ?? 0 }
  }
  if (actionName !== "file.write") return undefined
  const diff = [
    ...written("The whole file, in place of what it holds", content),
    ...[edits].flat().flatMap((edit) => ofEdit(Object(edit))),
    ...written("A cell of the notebook", Object(cell).new_source),
    ...(isText(patch) ? linesOf(patch).map(ofPatch) : [])
  ]
  return diff.length > 0 ? { kind: "edit", files: [path, paths].flat().filter(isText), diff } : undefined
}
