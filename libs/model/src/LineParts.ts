// A shell line, and why a part of it needed approval. Entries keep the word, and people are shown the sentence.

const flaws = {
  redirect: "It redirects into a file, or from a device.",
  variable: "It sets a variable.",
  substitution: "It substitutes a command.",
  function: "It defines a function.",
  program: "It names its program by a path, a variable or a pattern.",
  builtin: "It can change the shell, or run its arguments as code.",
  character: "It has a hidden character, or one that shells may read differently.",
  syntax: "It has syntax that rules do not allow."
} as const

/** What keeps any rule from allowing a part by its words. */
export type Flaw = keyof typeof flaws

const partReasons = {
  ...flaws,
  wrapper: "It runs another command, which no rule names with it.",
  unlisted: "No rule allows it.",
  rule: "A rule matches it.",
  unsure: "A rule may match it, depending on what it expands to."
} as const

export type PartReason = keyof typeof partReasons

/** Text for a shell, or a list of words that no shell reads. */
export type ShellLine = string | ReadonlyArray<string>

export const isShellLine = (value: unknown): value is ShellLine =>
  typeof value === "string" || (Array.isArray(value) && value.every((word) => typeof word === "string"))

const quoted = (word: string): string => (/^[\w%+,./:=@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)

/** Words are quoted as for a shell, so that it is plain where each ends. */
export const lineText = (line: ShellLine): string => (typeof line === "string" ? line : line.map(quoted).join(" "))

export type RecordedPart = Readonly<{ start: number; end: number; why: string; rule?: string | undefined }>

export type DescribedPart = Readonly<{ text: string; why: string }>

/** A reason that a later release has added is shown as its word. */
const sentenceOf = ({ why, rule }: RecordedPart): string => {
  const sentence = Object.hasOwn(partReasons, why) ? partReasons[why as PartReason] : why
  return rule === undefined ? sentence : sentence.replace("A rule", `The rule ${rule}`)
}

/** Each part once, with all of its reasons. */
export const describeParts = (line: ShellLine, parts: ReadonlyArray<RecordedPart>): ReadonlyArray<DescribedPart> => {
  const byStart = new Map<number, DescribedPart>()
  for (const part of parts) {
    const { text = lineText(line.slice(part.start, part.end)), why = "" } = byStart.get(part.start) ?? {}
    byStart.set(part.start, { text, why: `${why} ${sentenceOf(part)}`.trim() })
  }
  return [...byStart.values()]
}
