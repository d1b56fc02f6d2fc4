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

const stringsIn = (value: Json | undefined): ReadonlyArray<string> =>
  typeof value === "object" ? Object.values(value ?? {}).flatMap(stringsIn) : [String(value)]

/** Takes secrets out of an error's text, where they are quoted as they were sent. Very short ones would match anything. */
export const scrub = (text: string, secrets: ReadonlyArray<Json>, mark: string): string =>
  secrets
    .flatMap(stringsIn)
    .filter((secret) => secret.length >= 4)
    .slice(0, 100)
    .reduce((rest, secret) => rest.replaceAll(secret, mark), text)
