import type { Json } from "@countersign/model"

/** In a list of names, this stands for the value as a whole. */
export const wholeValue = ""

export interface Masked {
  readonly value: Json
  readonly removed: ReadonlyArray<Json>
}

/** Puts `mark` in place of each member with one of these names, at any depth. */
export const mask = (value: Json, names: ReadonlyArray<string>, mark: string): Masked => {
  const removed: Array<Json> = []
  const text = JSON.stringify(value, (name, member: Json) => {
    if (!names.includes(name) || member === mark) return member
    removed.push(member)
    return mark
  })
  return { value: JSON.parse(text) as Json, removed }
}

const textsIn = (value: Json | undefined): ReadonlyArray<string> => {
  if (typeof value === "object") return Object.values(value ?? {}).flatMap(textsIn)
  return typeof value === "boolean" || value === "" ? [] : [String(value)]
}

/** As it was sent, inside JSON, and inside a URL. */
const spellings = (secret: string): ReadonlyArray<string> => [
  secret,
  JSON.stringify(secret).slice(1, -1),
  encodeURIComponent(Buffer.from(secret).toString())
]

/** Each costs a pass over the text. */
const mostSpellings = 300

/** A very short secret would match inside any word, so it counts only on its own. */
const patternFor = (secret: string): string | RegExp =>
  secret.length >= 4 ? secret : new RegExp(`(?<!\\w)${secret.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}(?!\\w)`, "g")

/** Takes secrets out of every string that quotes them. With too many to look for, nothing is kept. */
export const scrub = (value: Json, secrets: ReadonlyArray<Json>, mark: string): Json => {
  // The longest first, or a secret that is part of another would leave the rest of that one behind.
  const wanted = [...new Set(secrets.flatMap(textsIn).flatMap(spellings))].sort((a, b) => b.length - a.length)
  if (wanted.length > mostSpellings) return mark
  const patterns = wanted.map(patternFor)
  return JSON.parse(JSON.stringify(value), (_, member: Json) =>
    typeof member === "string" ? patterns.reduce<string>((rest, each) => rest.replaceAll(each, mark), member) : member
  ) as Json
}
