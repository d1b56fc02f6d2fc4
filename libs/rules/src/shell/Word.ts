// What a word of a shell line comes to, as far as its text can tell.
import type * as Bash from "unbash"

export interface Word {
  /** Without its quotes. What cannot be expanded here stays as it was written. */
  readonly text: string
  /** A glob gives the names of files that fit it. An unknown word gives any number of any words. */
  readonly kind: "exact" | "glob" | "unknown"
  /** The shell hands it on just as it is spelt. */
  readonly isLiteral: boolean
}

export const literal = (text: string): Word => ({ text, kind: "exact", isLiteral: true })

export const anything: Word = { text: "", kind: "unknown", isLiteral: false }

/** Alternatives that hold nothing which is expanded in its turn. */
export const braceList: RegExp = /\{[\w./+:@-]*(?:,[\w./+:@-]*)+\}/
const isBraceList = new RegExp(`^${braceList.source}$`)
const mostAlternatives = 64

const expandsBraces = (bare: string): boolean => /,|\.\./.test(bare.slice(bare.indexOf("{") >>> 0))

/** A word gives several where it has braces. */
export const wordsOf = (word: Bash.Word, home: string | undefined): ReadonlyArray<Word> => {
  let texts = [""]
  /** What is neither quoted nor escaped, with `_` in place of the rest. */
  let bare = ""
  let [isKnown, isLiteral] = [true, true]
  const add = (text: string, unquoted = "_"): void => {
    texts = texts.map((before) => before + text)
    bare += unquoted
  }
  const read = (part: Bash.WordPart, isQuoted: boolean): void => {
    if (part.type === "DoubleQuoted" || part.type === "LocaleString") {
      add("")
      return part.parts.forEach((inner) => read(inner, true))
    }
    if (part.type === "SingleQuoted" || part.type === "AnsiCQuoted") return add(part.value)
    if (part.type === "Literal" || (part.type === "Glob" && !/[$`]/.test(part.text)))
      return add(part.value, isQuoted ? "_" : part.text.replace(/\\./gs, "_"))
    isLiteral = false
    const choices = isBraceList.test(part.text) ? part.text.slice(1, -1).split(",") : []
    if (choices.length > 0 && texts.length * choices.length <= mostAlternatives) {
      texts = texts.flatMap((before) => choices.map((choice) => before + choice))
    } else if (home !== undefined && /^\$(HOME|\{HOME\})$/.test(part.text)) add(home)
    else {
      isKnown &&= part.text === "$?"
      add(part.text)
    }
  }
  if (word.parts) word.parts.forEach((part) => read(part, false))
  else add(word.value, word.text.replace(/\\./gs, "_"))

  const isAtHome = home !== undefined && /^~(\/|$)/.test(word.text)
  // In zsh, =git is the path of git.
  const isUnknown = !isKnown || expandsBraces(bare) || (!isAtHome && /^(~|=.)/.test(bare))
  const kind = isUnknown ? "unknown" : /[*?]|\[./.test(bare) ? "glob" : "exact"
  isLiteral &&= kind === "exact" && !/(^|[=:])~/.test(bare)
  return texts.flatMap((text) =>
    text === "" && bare === "" ? [] : { text: isAtHome ? home + text.slice(1) : text, kind, isLiteral }
  )
}

/** What all that a glob gives starts and ends with. Undefined for text without a wildcard. */
export const endsOf = (glob: string): readonly [start: string, end: string] | undefined => {
  const first = glob.search(/[*?[]/)
  const last = Math.max(first, ...["*", "?", "]"].map((mark) => glob.lastIndexOf(mark)))
  return first < 0 ? undefined : [glob.slice(0, first), glob.slice(last + 1)]
}

/** Some file systems take names that differ in letter case, or in how an accent is encoded, for the same. */
export const folded = (text: string): string =>
  /^[ -~]*$/.test(text) ? text.toLowerCase() : text.toUpperCase().toLowerCase().normalize("NFC")

/** A program's name without its folder, its version (`npx tool@2`) or the ending that Windows gives it. */
export const programOf = (text: string): string =>
  folded(text.slice(text.lastIndexOf("/") + 1))
    .replace(/^=/, "")
    .replace(/(?<=.)@.*|\.(exe|cmd)$/s, "")

export const isOption = (text: string): boolean => /^(-|\+.)/.test(text)

/**
 * The places of the words, from `from` on, that may be the first which is neither an option nor an option's value.
 * Only the program knows which of its options take a value, so any but `flags` may.
 */
export const firstOperands = (words: ReadonlyArray<Word>, from: number, flags?: RegExp): ReadonlyArray<number> => {
  const found: Array<number> = []
  let mayBeValue = false
  for (let at = from; at < words.length; at++) {
    const { text, kind } = words[at] as Word
    if (isOption(text) && kind !== "unknown") {
      mayBeValue = text !== "--" && !text.includes("=") && !flags?.test(text)
      continue
    }
    found.push(at)
    if (!mayBeValue && kind !== "unknown") break
    mayBeValue = kind === "unknown"
  }
  return found
}
