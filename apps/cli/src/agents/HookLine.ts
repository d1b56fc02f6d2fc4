// The shell line that a client runs as our hook.

/** Safe in sh, bash, zsh and fish. A `$` ends its quotes, since Gemini CLI expands `$NAME` even within them. */
export const quoted = (word: string): string =>
  /^[\w@+:,./-]+$/.test(word)
    ? word
    : `'${word.replace(/['\\$]/g, (character) => (character === "$" ? "$''" : `'\\${character}'`))}'`

export interface HookLine {
  /** Variables that the line sets, so that those of the client's own environment do not count. */
  readonly env: Readonly<Record<string, string>>
  /** Node.js, our program, and its arguments. */
  readonly words: ReadonlyArray<string>
}

export const plainLine = ({ env, words }: HookLine): string =>
  [...Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`), ...words.map(quoted)].join(" ")

/** Codex and Gemini CLI take status 2 for a block only if it comes with a reason, which a crash may not give. */
const blocking = (client: string): string =>
  ` || ! echo 'Countersign blocked this call. To find out why, run: countersign hook doctor ${client}' >&2 || exit 2`

export const blockingLine = (line: HookLine, client: string): string => plainLine(line) + blocking(client)

const unquoted = (word: string): string => word.replace(/'([^']*)'|\\(.)/gs, "$1$2")

/** The reverse of `blockingLine`. Undefined for a line that it would not write. */
export const parseLine = (text: string, client: string): HookLine | undefined => {
  const all = text.slice(0, -blocking(client).length).match(/(?:[^ '\\]|'[^']*'|\\.)+/gs) ?? []
  const count = all.findIndex((word) => !/^(COUNTERSIGN_\w+|DATABASE_URL)=/.test(word))
  const assignments = all.slice(0, count).map((word) => word.split(/=(.*)/s) as [string, string])
  const line = {
    env: Object.fromEntries(assignments.map(([name, value]) => [name, unquoted(value)])),
    words: all.slice(count).map(unquoted)
  }
  return count >= 0 && blockingLine(line, client) === text ? line : undefined
}
