// Why a part of a shell line needed approval. Entries keep the word, and people are shown the sentence.

const flaws = {
  redirect: "It redirects into a file, or from a device.",
  variable: "It sets a variable.",
  substitution: "It substitutes a command.",
  function: "It defines a function.",
  program: "It names its program by a path, a variable or a pattern.",
  builtin: "It can change the shell, or run its arguments as code.",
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

/** A reason that a later release has added is shown as its word. */
export const describePart = ({ why, rule }: Readonly<{ why: string; rule?: string | undefined }>): string => {
  const sentence = Object.hasOwn(partReasons, why) ? partReasons[why as PartReason] : why
  return rule === undefined ? sentence : sentence.replace("A rule", `The rule ${rule}`)
}
