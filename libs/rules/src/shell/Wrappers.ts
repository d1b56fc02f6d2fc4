// The programs that run their arguments, and where among those the command is.
import { anything, firstOperands, isOption, literal, programOf, type Word } from "./Word.js"

interface Wrapper {
  /** How many operands of its own come before the command. */
  readonly own?: number
  /** Options that are known to take no value. */
  readonly flags?: RegExp
  /** The start of an option whose value is a line. */
  readonly line?: RegExp
  /** It joins the command's words, and hands them to a shell. */
  readonly joins?: true
  /** It gives the command further arguments. */
  readonly feeds?: true
  /** Its operand is usually a script or a subcommand, so it needs no more than itself to be allowed. */
  readonly isLoose?: true
}

const each = (names: string, wrapper: Wrapper): ReadonlyArray<readonly [string, Wrapper]> =>
  names.split(/,\s+/).map((name) => [name, wrapper])

const dashC = /^(-[a-z]*c|--(command|call)(=|$))/

const wrappers = new Map([
  ...each(
    `builtin, exec, nohup, nice, ionice, setsid, stdbuf, time, noglob, nocorrect, -, busybox, caffeinate, arch, unshare,
    nsenter, strace, ltrace, valgrind, unbuffer, chronic, fakeroot, firejail, bwrap, sandbox-exec, setpriv, prlimit,
    systemd-run, xvfb-run, proxychains, torsocks, xcrun, corepack, cross-env, dotenv, source, ., uvx, uv run, pipx run,
    poetry run, pipenv run, pdm run, conda run, bundle exec, mise exec, asdf exec, git bisect run`,
    {}
  ),
  ...each("command", { flags: /^-p$/ }),
  ...each("sudo, doas, pkexec, run0", { flags: /^-[bEHiknsS]+$/ }),
  ...each("env", { flags: /^-[i0v]*$/, line: /^(-[i0v]*S|--split-string(=|$))/ }),
  ...each("npx, pnpx, bunx, npm exec, npm x, pnpm dlx, pnpm exec, yarn dlx, yarn exec, bun x", {
    flags: /^(-y|--yes|--no|--no-install|-q|--quiet)$/,
    line: dashC
  }),
  ...each(
    `timeout, gtimeout, chroot, taskset, chrt, repeat, direnv exec, docker run, docker exec, docker compose run,
    docker compose exec, podman run, podman exec, kubectl exec`,
    { own: 1, flags: /^(-[dit]+|--rm|--foreground|--preserve-status)$/ }
  ),
  ...each("flock, su, runuser, sg, script", { own: 1, line: dashC }),
  ...each("eval, trap, watch, git submodule foreach", { joins: true }),
  ...each("ssh", { own: 1, flags: /^-[46AfnNqtTv]+$/, joins: true }),
  ...each("alias", { line: /^[^=]+=/, own: Infinity }),
  ...each("xargs", { flags: /^-([0prtx]+|[IJLnPs].+)$/, feeds: true }),
  ...each("parallel", { joins: true, feeds: true }),
  ...each("python", { isLoose: true, flags: /^-m$/ }),
  ...each(
    `node, nodejs, tsx, ts-node, deno, deno run, deno eval, bun, bun run, ruby, perl, php, lua, rscript, osascript, pwsh,
    powershell, awk, gawk, go run, npm run, npm run-script, pnpm, pnpm run, yarn, yarn run`,
    { isLoose: true }
  )
])

const shells = new Set("sh bash rbash zsh dash ash ksh mksh fish csh tcsh".split(" "))
const finders = new Map([
  ["find", /^-(exec|execdir|ok|okdir)$/],
  ["fd", /^(-[xX]|--exec|--exec-batch)$/]
])

/** The names of wrappers, and their starts: `docker`, `docker compose` and `docker compose run`. */
const stems = new Set(
  [...wrappers.keys()].flatMap((name) => name.split(" ").map((_, at, all) => all.slice(0, at + 1).join(" ")))
)

export interface Wrapped {
  readonly commands: Array<ReadonlyArray<Word>>
  /** Text that a shell will read. */
  readonly lines: Array<Word>
  /** It is a shell that reads its commands from its input. */
  readsInput: boolean
  /** How many words it takes to say what is run. */
  telling: number
}

const joined = (words: ReadonlyArray<Word>): Word => ({
  text: words.map(({ text }) => text).join(" "),
  kind: words.every(({ kind }) => kind === "exact") ? "exact" : "unknown",
  isLiteral: false
})

const unversioned = (text: string): string => programOf(text).replace(/(?<=^(python|ruby|perl|php|lua))[\d.]+$/, "")

/** Whatever a command may run in its turn. `spend` is told of the work, which a line could otherwise multiply. */
export const unwrap = (words: ReadonlyArray<Word>, spend: (steps: number) => void): Wrapped => {
  const found: Wrapped = { commands: [], lines: [], readsInput: false, telling: 0 }
  const word = (at: number): Word => words[at] as Word
  const tell = (count: number): void => void (found.telling = Math.max(found.telling, count))
  const from = (start: number, end = words.length): ReadonlyArray<Word> => (spend(end - start), words.slice(start, end))
  const operands = (start: number, flags?: RegExp): ReadonlyArray<number> => {
    const places = firstOperands(words, start, flags)
    spend((places.at(-1) ?? words.length) - start + 1)
    return places
  }

  const open = (start: number, { own = 0, flags, line, joins, feeds, isLoose }: Wrapper): void => {
    let places = operands(start, flags)
    for (let n = 0; n < own && places.length > 0; n++)
      places = [...new Set(places.flatMap((at) => operands(at + 1, flags)))]
    const starts = new Set(places)
    for (const at of starts) {
      if (/^\w+=/.test(word(at).text) && !joins) for (const next of operands(at + 1, flags)) starts.add(next)
      else if (joins) found.lines.push(joined(from(at)))
      else if (!isLoose || word(at).kind === "exact") found.commands.push(from(at))
      if (feeds) found.commands.push([word(at), anything])
    }
    if (isLoose) return
    const reach = starts.size > 0 && !joins ? [...starts].reduce((a, b) => Math.max(a, b)) + 1 : words.length
    tell(reach)
    for (let at = start; line && at < reach; at++) {
      const option = line.exec(word(at).text)?.[0]
      const rest = option && word(at).text.slice(option.length)
      const value = rest ? { ...word(at), text: rest } : option && words[at + 1]
      if (value) found.lines.push(value)
    }
  }

  const follow = (name: string, start: number): void => {
    if (!stems.has(name)) return
    const wrapper = wrappers.get(name)
    if (wrapper) open(start, wrapper)
    for (const at of operands(start)) {
      // An unknown subcommand may be one that wraps.
      if (word(at).kind !== "exact" && !wrapper) tell(at + 1)
      follow(`${name} ${word(at).text}`, at + 1)
    }
  }

  const program = unversioned(word(0).text)
  const runs = finders.get(program)
  if (shells.has(program)) {
    const places = operands(1, /^[-+][a-zA-Z]*[^oO]$|^--(login|norc|noprofile|posix)$/)
    const options = words.slice(1, places.at(-1)).map(({ text }) => text)
    if (options.some((text) => /^-[a-zA-Z]*c|^--command/.test(text))) found.lines.push(...places.slice(-2).map(word))
    else {
      for (const at of places) found.commands.push(from(at))
      found.readsInput =
        options.some((text) => /^-[a-zA-Z]*s/.test(text)) || places.every((at) => word(at).text.startsWith("/dev/"))
    }
    tell(found.readsInput ? Infinity : (places.at(-1) ?? words.length - 1) + 1)
  } else if (runs) {
    let end = words.length
    for (let at = end - 1; at > 0; at--) {
      const { text, kind } = word(at)
      if (text === ";") end = at
      if (runs.test(text) && at + 1 < end) found.commands.push(from(at + 1, end), [word(at + 1), anything])
      // A glob can give a file that is named like the option.
      if (runs.test(text) || kind === "unknown" || (kind === "glob" && /^[-*?[][^./]*$/.test(text))) tell(words.length)
    }
  } else if (word(0).kind === "unknown") open(1, { isLoose: true })
  else if (program !== "command" || !/^-[vV]$/.test(words[1]?.text ?? "")) follow(program, 1)
  return found
}

const next = literal("\0")

/** Whether the words that follow these choose what is run, as after `sudo`, `node -e`, `npx tsx` or `git`. */
export const isOpenEnded = (words: ReadonlyArray<Word>): boolean => {
  const leadsToNext = (command: ReadonlyArray<Word>): boolean => {
    const { commands, lines, readsInput } = unwrap(command, () => {})
    const plain = command.flatMap(({ text }) => (text === next.text || isOption(text) ? [] : text))
    return (
      command[0] === next ||
      readsInput ||
      stems.has(plain.join(" ")) ||
      lines.some(({ text }) => text.includes(next.text)) ||
      commands.some(leadsToNext)
    )
  }
  return leadsToNext([...words, next])
}
