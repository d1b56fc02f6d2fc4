// The narrow reading of a line: its parts, and which of them are plain enough for a rule to allow.
//
// The parser tolerates much, and knows only bash. So it only says where things are: each character of a plain line is
// also checked here, against the little syntax that bash, zsh and dash all read in the same way.
import type { Flaw } from "@countersign/model"
import type * as Bash from "unbash"
import { isPlainUse } from "./Builtins.js"
import { braceList, type Word, wordsOf } from "./Word.js"

export interface Piece {
  readonly node: Bash.SyntaxNode
  readonly words: ReadonlyArray<Word>
  readonly flaw: Flaw | undefined
}

type Span = Readonly<{ pos: number; end: number }>

const madeOf = (...tokens: ReadonlyArray<RegExp | string>): ((text: string) => boolean) => {
  const token = new RegExp(tokens.map((each) => (typeof each === "string" ? each : each.source)).join("|"), "guy")
  return (text) => text.replace(token, "") === ""
}

// In zsh a subscript or a modifier needs no braces, and either can hold arithmetic.
const variable = /\$(?:(?:[A-Za-z_]\w*|\?)(?![\w[:]|\P{ASCII})|\{[A-Za-z_]\w*\}(?!\[))/u.source

const isPlainWord = madeOf(
  /[\p{L}\p{M}\p{N}_%+,./:=@^!*?[\]#-]+|~(?!\[)|\\[^\n]|\$$/u,
  /'[^']*'/,
  `"(?:[^"$\`\\\\]|\\\\[^\\n]|${variable}|\\$(?=[" |]))*"`,
  variable,
  /\{\}|(?<=[@^])\{[\w-]*\}/,
  braceList
)

/** A backslash joins lines only between words here, since within one it can split `$(` or a keyword. */
const isBlank = madeOf(/[ \t]+(?:\\\n)?/)

/** A comment has nothing that would start a command if a shell did not take it for one, as zsh at a prompt does not. */
const isBetweenCommands = madeOf(
  /[ \t]+(?:\\\n)?|[\n;&|)]|\((?![()])/,
  /(?<![^\s;&|(])(?:[{!]|if|then|elif|else)(?=[ \t\n])|(?<![^\s;&])(?:\}|fi)(?![^\s;&|)])/,
  /(?<![^ \t\n])#[^\n;&|<>(){}$`'"\\]*(?=\n|$)/
)

/** In some multibyte locales, a byte beyond ASCII takes the backslash after it for its second half. */
const hasOddCharacter = (text: string): boolean => /[^\P{C}\n\t]|[\p{Zl}\p{Zp}]|\P{ASCII}\\/u.test(text)

const mostBraces = 4

const flawOfWord = ({ text }: Bash.Word): Flaw | undefined => {
  if (isPlainWord(text) && text.replace(/'[^']*'|"(?:[^"\\]|\\.)*"|\\./gs, "").split("{").length <= mostBraces + 1)
    return
  return /\$\((?!\()|`|^[<>]\(/.test(text) ? "substitution" : "syntax"
}

/** Its text starts on the very next line, has nothing to expand, and ends at the first line that could end it. */
const isPlainHereDoc = (line: string, { operator, delimiter, body, closing, end }: Bash.HereDoc): boolean => {
  const name = /^(['"]?)(\w+)\1$/.exec(delimiter?.text ?? "")?.[2]
  if (name === undefined || closing === undefined || operator !== "<<") return false
  const lines = line.slice(end, closing.end).split("\n")
  return (
    lines[0] === "" &&
    lines.indexOf(name) === lines.length - 1 &&
    (line[closing.end] ?? "\n") === "\n" &&
    (delimiter?.text !== name || !/[$`\\]/.test(body.text))
  )
}

const flawOfRedirect = (line: string, node: Bash.Redirection, home: string | undefined): Flaw | undefined => {
  if (node.descriptor?.type === "FileDescriptorVariable") return "variable"
  const operand = node.type === "HereDoc" ? node.delimiter : node.target
  const operator = line.slice(node.pos, operand?.pos).replace(/[ \t]+$/, "")
  if (operand?.end !== node.end) return "syntax"
  if (node.type === "HereDoc") return operator === "<<" && isPlainHereDoc(line, node) ? undefined : "syntax"
  const target = operand as Bash.Word
  const flaw = flawOfWord(target)
  if (flaw !== undefined || operator === "<<<") return flaw
  if (/^[12]?>&$/.test(operator)) return /^[12-]$/.test(target.text) ? undefined : "redirect"
  const [file, ...others] = wordsOf(target, home)
  if (file?.kind !== "exact" || others.length > 0) return "redirect"
  if (/^[12&]?>>?$|^<$/.test(operator) && file.isLiteral && file.text === "/dev/null") return undefined
  // For bash, /dev/tcp/HOST/PORT is a connection.
  return operator === "<" && !file.text.startsWith("/dev/") ? undefined : "redirect"
}

const endOf = (node: Bash.SyntaxNode): number => (node.type === "HereDoc" ? (node.closing ?? node).end : node.end)

/** What keeps these words from being allowed, whatever syntax gave them. */
export const flawOfWords = ([program, ...args]: ReadonlyArray<Word>): Flaw | undefined => {
  if (program === undefined) return "syntax"
  if (!program.isLiteral || program.text.includes("/")) return "program"
  return isPlainUse(program.text, args) ? undefined : "builtin"
}

const flawsOfKinds: Partial<Record<Bash.SyntaxNode["type"], Flaw>> = {
  Function: "function",
  For: "variable",
  ArithmeticFor: "variable",
  Select: "variable",
  Coproc: "variable"
}

/** Every node of the script is within one of its pieces, or only joins them. */
export const piecesOf = (line: string, script: Bash.Script, home: string | undefined): ReadonlyArray<Piece> => {
  const pieces: Array<Piece> = []
  const checked: Array<Span> = []

  const flawOfItems = (items: ReadonlyArray<Bash.CommandArgument | Bash.Redirection>): Flaw | undefined => {
    for (const [at, item] of items.entries()) {
      if (item.type === "Assignment") return "variable"
      const flaw = item.type === "Word" ? flawOfWord(item) : flawOfRedirect(line, item, home)
      if (flaw !== undefined) return flaw
      const before = items[at - 1]
      if (item.type === "Word" && item.text !== line.slice(item.pos, item.end)) return "syntax"
      if (before === undefined) continue
      const gap = line.slice(before.end, item.pos)
      if (!isBlank(gap) || (gap === "" && !/[<>&]/.test(line[item.pos] as string))) return "syntax"
      // To dash, `a &>/dev/null b` is two commands.
      if (line[before.pos] === "&") return "syntax"
    }
    const [first, last] = [items[0], items.at(-1)]
    if (first && last) checked.push({ pos: first.pos, end: endOf(last) })
    return undefined
  }

  const visit = (node: Bash.SyntaxNode): void => {
    switch (node.type) {
      case "Script":
      case "CompoundList":
      case "AndOr":
        return node.commands.forEach(visit)
      case "Statement":
        return visit(node.command)
      case "Subshell":
      case "BraceGroup":
        return visit(node.body)
      case "If":
        return [node.clause, node.then, ...node.elif, node.else ?? []].flat().forEach(visit)
      case "Elif":
        return [node.clause, node.then].forEach(visit)
      case "Pipeline":
        if (node.prefixes.every(({ type }) => type === "Negation")) return node.commands.forEach(visit)
        break
      case "Redirected":
        if (flawOfItems(node.redirects) === undefined) {
          visit(node.command)
          // They need no rule, and the files that they read are still the line's.
          return node.redirects.forEach((each) => pieces.push({ node: each, words: [], flaw: undefined }))
        }
        return void pieces.push({ node, words: [], flaw: "redirect" })
      case "Command": {
        const items = [...node.prefix, ...(node.name ? [node.name] : []), ...node.suffix]
        const isOdd = hasOddCharacter(line.slice(node.pos, node.end))
        const words = items.flatMap((item) => (item.type === "Word" ? wordsOf(item, home) : []))
        return void pieces.push({ node, words, flaw: isOdd ? "character" : (flawOfItems(items) ?? flawOfWords(words)) })
      }
    }
    pieces.push({ node, words: [], flaw: flawsOfKinds[node.type] ?? "syntax" })
  }
  visit(script)

  if (pieces.some(({ flaw }) => flaw !== undefined)) return pieces
  const spans = [...checked.sort((a, b) => a.pos - b.pos), { pos: line.length, end: line.length }]
  const isAllChecked = spans.every(({ pos }, at) => {
    const from = spans[at - 1]?.end ?? 0
    // A comment starts a word, so none starts where a command ends.
    return from <= pos && (at === 0 || line[from] !== "#") && isBetweenCommands(line.slice(from, pos))
  })
  return isAllChecked && !hasOddCharacter(line) ? pieces : pieces.map((piece) => ({ ...piece, flaw: "syntax" }))
}
