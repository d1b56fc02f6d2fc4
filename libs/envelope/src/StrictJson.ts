import { Either } from "effect"
import { type EnvelopeError, refuse } from "./Errors.js"

/** An integer of up to 20 digits is a bigint. Any other number, `-0` and `1.0` among them, is a number. */
export type StrictJson = null | boolean | string | bigint | number | ReadonlyArray<StrictJson> | StrictObject
export type StrictObject = ReadonlyMap<string, StrictJson>

export const isObject = (value: StrictJson | undefined): value is StrictObject => value instanceof Map

const maxDepth = 64
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })
const scalar = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y
const integer = /^(?:0|-?[1-9]\d{0,19})$/

/** Refuses what a lenient decoder would turn into U+FFFD, which would let several inputs share one signature. */
export const decodeText = (raw: string | Uint8Array): Either.Either<string, EnvelopeError> => {
  if (typeof raw === "string") {
    return raw.isWellFormed() ? Either.right(raw) : refuse("NotControl", "The text holds a lone surrogate.")
  }
  try {
    return Either.right(utf8.decode(raw))
  } catch {
    return refuse("NotControl", "The text is not valid UTF-8.")
  }
}

class Malformed extends Error {}

class Reader {
  private at = 0
  constructor(private readonly text: string) {}

  document(): StrictJson {
    const value = this.value(1)
    return this.peek() === undefined ? value : this.fail("text after its end")
  }

  private fail(what: string): never {
    throw new Malformed(`The JSON has ${what} at character ${this.at + 1}.`)
  }

  private peek(): string | undefined {
    for (; ; this.at++) {
      const next = this.text[this.at]
      if (next !== " " && next !== "\n" && next !== "\r" && next !== "\t") return next
    }
  }

  private take(mark: string): boolean {
    if (this.peek() !== mark) return false
    this.at++
    return true
  }

  private expect(mark: string): void {
    if (!this.take(mark)) this.fail(`no ${mark} where one is due`)
  }

  private value(depth: number): StrictJson {
    const first = this.peek()
    if (first === '"') return this.string()
    if (first !== "{" && first !== "[") return this.scalar()
    if (depth > maxDepth) this.fail(`more than ${maxDepth} levels of nesting`)
    this.at++
    return first === "{" ? this.object(depth) : this.array(depth)
  }

  private scalar(): StrictJson {
    scalar.lastIndex = this.at
    const token = scalar.exec(this.text)?.[0] ?? this.fail("no value where one is due")
    this.at += token.length
    return integer.test(token) ? BigInt(token) : (JSON.parse(token) as null | boolean | number)
  }

  private string(): string {
    let end = this.at + 1
    while (end < this.text.length && this.text[end] !== '"') end += this.text[end] === "\\" ? 2 : 1
    let value: string
    try {
      // This also copies. A slice would keep the whole input alive for as long as its id is remembered.
      value = JSON.parse(this.text.slice(this.at, end + 1)) as string
    } catch {
      return this.fail("a malformed string")
    }
    if (!value.isWellFormed()) this.fail("a lone surrogate in the string")
    this.at = end + 1
    return value
  }

  private array(depth: number): StrictJson {
    const items: Array<StrictJson> = []
    if (this.take("]")) return items
    do items.push(this.value(depth + 1))
    while (this.take(","))
    this.expect("]")
    return items
  }

  private object(depth: number): StrictJson {
    const members = new Map<string, StrictJson>()
    if (this.take("}")) return members
    do {
      if (this.peek() !== '"') this.fail("no key where one is due")
      const key = this.string()
      if (members.has(key)) this.fail("a repeated key that ends")
      this.expect(":")
      members.set(key, this.value(depth + 1))
    } while (this.take(","))
    this.expect("}")
    return members
  }
}

/** Reads only JSON that all readers agree on. Call `hasCaseVariant` on each object that is a record, not a map. */
export const readJson = (raw: string | Uint8Array): Either.Either<StrictJson, EnvelopeError> =>
  Either.flatMap(decodeText(raw), (text) => {
    try {
      return Either.right(new Reader(text).document())
    } catch (error) {
      if (error instanceof Malformed) return refuse("NotControl", error.message)
      throw error
    }
  })

/**
 * Whether a key differs only by case from another, or from one of the lower-case `names`. Go would read it as that
 * member. Going through upper case also catches the long s and the Kelvin sign, as Go does.
 */
export const hasCaseVariant = (record: StrictObject, names: ReadonlyArray<string>): boolean => {
  const seen = new Set<string>()
  for (const key of record.keys()) {
    const folded = key.toUpperCase().toLowerCase()
    if (seen.has(folded) || (folded !== key && names.includes(folded))) return true
    seen.add(folded)
  }
  return false
}

/** A JSON string as Go writes it. */
export const quote = (text: string): string =>
  JSON.stringify(text).replace(/[<>&\u2028\u2029]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`)
