// Reads what @effect/cli knows about a parameter out of its documentation types.
import * as Args from "@effect/cli/Args"
import type { HelpDoc } from "@effect/cli/HelpDoc"
import type { Span } from "@effect/cli/HelpDoc/Span"
import * as Options from "@effect/cli/Options"
import type { Named, Usage } from "@effect/cli/Usage"
import { Option } from "effect"

const spanText = (span: Span): string => {
  if (span._tag === "Sequence") return spanText(span.left) + spanText(span.right)
  return typeof span.value === "string" ? span.value : spanText(span.value)
}

/** The paragraphs of a document. */
export const plainText = (doc: HelpDoc): ReadonlyArray<string> => {
  switch (doc._tag) {
    case "Paragraph":
      return [spanText(doc.value)]
    case "Sequence":
      return [...plainText(doc.left), ...plainText(doc.right)]
    case "DescriptionList":
      return doc.definitions.flatMap(([, definition]) => plainText(definition))
    default:
      return []
  }
}

const named = (usage: Usage): Named | undefined =>
  usage._tag === "Named" ? usage : "usage" in usage ? named(usage.usage) : undefined

export interface ParameterDoc {
  readonly isFlag: boolean
  /** With their dashes. */
  readonly names: ReadonlyArray<string>
  /** What stands for a flag's value, if it takes one. */
  readonly placeholder: string | undefined
  readonly optional: boolean
  readonly repeats: boolean
  readonly about: string
}

export const describe = (parameter: Options.Options<unknown> | Args.Args<unknown>): ParameterDoc => {
  const [usage, help] = Args.isArgs(parameter)
    ? [Args.getUsage(parameter), Args.getHelp(parameter)]
    : [Options.getUsage(parameter), Options.getHelp(parameter)]
  const { names = [], acceptedValues = Option.none() } = named(usage) ?? {}
  return {
    isFlag: !Args.isArgs(parameter),
    names: names.map((name) => name.replace(/[<>]/g, "")),
    placeholder: Option.getOrUndefined(acceptedValues),
    optional: usage._tag === "Optional" || usage._tag === "Repeated",
    repeats: usage._tag === "Repeated",
    // The first paragraph is the library's own, on the type of the value.
    about: plainText(help)[1] ?? ""
  }
}
