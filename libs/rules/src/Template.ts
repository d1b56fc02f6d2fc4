// A summary: text with expressions between `{{` and `}}`.
import { InvalidConfig, limits } from "@countersign/model"
import { Effect, Either } from "effect"
import { type Compile, compilerFor, type Expression, Failure } from "./Expression.js"
import type { Template } from "./RuleSet.js"
import { Variables } from "./Variables.js"

export type Part = string | Expression

export const partsOf = (compile: Compile, text: string): Either.Either<ReadonlyArray<Part>, string> => {
  const open = text.indexOf("{{")
  if (open < 0) return Either.right([text])
  let problem: string | undefined
  // An expression may hold `}}` itself, in a text or a map, so it ends at the first that leaves it whole.
  for (let close = text.indexOf("}}", open); close >= 0; close = text.indexOf("}}", close + 1)) {
    const expression = compile(text.slice(open + 2, close).trim())
    if (Either.isRight(expression)) {
      return Either.map(partsOf(compile, text.slice(close + 2)), (rest) => [
        text.slice(0, open),
        expression.right,
        ...rest
      ])
    }
    problem ??= expression.left
  }
  return Either.left(problem ?? "has a {{ that is never closed. End the expression with }}.")
}

/** Lists and maps are written much as JSON is. Writing stops soon after `room` characters, since a summary is cut. */
const show = (value: unknown, room: number, nested = false): string => {
  if (typeof value === "string") return nested ? JSON.stringify(value.slice(0, room)) : value.slice(0, room)
  if (value instanceof Date) return value.toISOString()
  const isList = Array.isArray(value)
  const isMap = value instanceof Map || (value instanceof Object && value.constructor === Object)
  if (!isList && !isMap) return String(value instanceof Uint8Array ? value.subarray(0, room) : value)
  let text = ""
  for (const [key, member] of isList || value instanceof Map ? value.entries() : Object.entries(value)) {
    if (text.length >= room) break
    text += `${text && ", "}${isList ? "" : `${show(key, room, true)}: `}`
    text += show(member, Math.max(0, room - text.length), true)
  }
  return isList ? `[${text}]` : `{${text}}`
}

export const templateOf =
  (parts: ReadonlyArray<Part>): Template =>
  (facts) => {
    const variables = new Variables(facts)
    let text = ""
    try {
      for (const part of parts) {
        const value = typeof part === "string" ? part : part.evaluate(variables)
        if (value instanceof Failure) return undefined
        text += show(value, limits.summaryBytes + 1)
      }
    } catch {
      // A time that is out of range cannot be written.
      return undefined
    }
    return text.toWellFormed()
  }

export const compileTemplate = (text: string): Effect.Effect<Template, InvalidConfig> =>
  Effect.flatMap(compilerFor(text), (compile) =>
    Either.mapBoth(partsOf(compile, text), {
      onLeft: (problem) => new InvalidConfig({ message: `summary: ${problem}` }),
      onRight: templateOf
    })
  )
