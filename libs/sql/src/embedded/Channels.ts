// The session listens for everyone, so Postgres cannot say which connection asked for a channel. We read it from the SQL.

/** No channel means all of them. */
export type Change = Readonly<{ listen: boolean; channel: string | undefined }>

const token =
  /--.*|\/\*[^]*?\*\/|e'(?:[^'\\]|\\[^]|'')*'|'[^']*'|(\$\w*\$)[^]*?\1|(?:"[^"]*")+|[\w\u0080-\uffff][\w$\u0080-\uffff]*|\S/gi

const maxNameBytes = 63

const identifier = (word: string): string => {
  const name = word.startsWith('"')
    ? word.slice(1, -1).replaceAll('""', '"')
    : word.replace(/[A-Z]/g, (letter) => letter.toLowerCase())
  return name.slice(0, new TextEncoder().encodeInto(name, new Uint8Array(maxNameBytes)).read)
}

/** The LISTEN and UNLISTEN statements in `sql`, in order. */
export const changesIn = (sql: string): ReadonlyArray<Change> => {
  const words = (sql.match(token) ?? []).filter((word) => !word.startsWith("--") && !word.startsWith("/*"))
  return words.flatMap((word, at) => {
    const name = words[at + 1]
    if (!/^(un)?listen$/i.test(word) || (words[at - 1] ?? ";") !== ";" || name === undefined) return []
    return [{ listen: word.toLowerCase() === "listen", channel: name === "*" ? undefined : identifier(name) }]
  })
}

export const apply = (channels: ReadonlySet<string>, { listen, channel }: Change): ReadonlySet<string> => {
  if (channel === undefined) return new Set()
  return new Set(listen ? [...channels, channel] : [...channels].filter((other) => other !== channel))
}

export const listenScript = (channels: Iterable<string>): string =>
  Array.from(channels, (channel) => `LISTEN "${channel.replaceAll('"', '""')}";`).join("")
