// The commands that the shell itself performs. Most of them set variables, or evaluate their arguments as code.
import type { Word } from "./Word.js"

const ofBash = `. alias bg bind break builtin caller case command compgen complete compopt continue coproc declare dirs
  disown do done elif else enable esac eval exec exit export fc fg fi for function getopts hash help history if in jobs
  let local logout mapfile popd printf pushd read readarray readonly return select set shift shopt source suspend test
  then time times trap typeset ulimit umask unalias unset until wait while [ [[ ]] { } !`

const ofZsh = `- autoload bindkey bye chdir compadd compcall compctl compdef compset disable echotc echoti emulate end
  float foreach functions getln integer limit nocorrect noglob print private pushln r rehash repeat sched setopt
  ttyctl unfunction unhash unlimit unsetopt vared zcompile zformat zle zmodload zparseopts zregexparse zstyle`

// Left out, since they only print, signal or change the folder: cd, echo, false, kill, pwd, true, type, which and `:`.
const builtins = new Set(`${ofBash} ${ofZsh}`.split(/\s+/))

/** `test -v 'a[$(x)]'` runs x, and zsh takes the operand of `-t` as arithmetic. */
const onlyCompares = (args: ReadonlyArray<Word>): boolean =>
  args.every(({ text, kind }) => kind === "exact" && !/^-[vRt]$|[[$`]/.test(text))

const plainUses = new Map<string, (args: ReadonlyArray<Word>) => boolean>([
  ["test", onlyCompares],
  ["[", onlyCompares],
  // `-v` and `%n` set a variable, and zsh takes the operand of `%d` as arithmetic.
  [
    "printf",
    ([format]) => format?.isLiteral === true && !/^-|%|\\[^nt]/.test(format.text.replace(/%(%|-?\d*s)/g, "_"))
  ],
  ["command", ([option]) => option?.isLiteral === true && /^-[vV]$/.test(option.text)],
  ["exit", (args) => args.every(({ text }) => /^\d+$/.test(text))]
])

export const isNeverPlain = (program: string): boolean => builtins.has(program) && !plainUses.has(program)

export const isPlainUse = (program: string, args: ReadonlyArray<Word>): boolean =>
  !builtins.has(program) || (plainUses.get(program)?.(args) ?? false)
