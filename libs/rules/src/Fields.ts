// Whether the input that a JSON Schema describes can have a field.
import { Predicate } from "effect"
import type { Path } from "./Syntax.js"

export interface Lack {
  /** How many steps of the path the schema has. */
  readonly depth: number
  /** The fields that it has there. */
  readonly fields: ReadonlyArray<string>
}

const deepest = (lacks: ReadonlyArray<Lack>): Lack => {
  const depth = Math.max(...lacks.map((lack) => lack.depth))
  return { depth, fields: lacks.flatMap((lack) => (lack.depth === depth ? lack.fields : [])) }
}

/** What all of them lack, or undefined if one lacks nothing. */
export const sharedLack = (lacks: ReadonlyArray<Lack | undefined>): Lack | undefined =>
  lacks.length > 0 && lacks.every(Predicate.isNotUndefined) ? deepest(lacks) : undefined

/** Undefined where the schema has the path, or leaves that open. */
export const lackIn = (root: unknown, path: Path): Lack | undefined => {
  const walk = (schema: unknown, depth: number, references: ReadonlyArray<string>): Lack | undefined => {
    const step = path[depth]
    if (step === undefined || !Predicate.isRecord(schema)) return undefined
    const { $ref, type, properties, additionalProperties, patternProperties, items } = schema
    if (typeof $ref === "string") {
      if (references.includes($ref) || !$ref.startsWith("#")) return undefined
      const target = $ref
        .split("/")
        .slice(1)
        .reduce((at: unknown, key) => (Predicate.isRecord(at) ? at[key] : undefined), root)
      return walk(target, depth, [...references, $ref])
    }
    const members = [schema.anyOf, schema.oneOf, schema.allOf].filter(Array.isArray).flat()
    if (members.length > 0) {
      const all = properties ? [...members, { properties }] : members
      return sharedLack(all.map((member) => walk(member, depth, references)))
    }
    if (step === null) return type === "null" ? { depth, fields: [] } : walk(items, depth + 1, [])
    if (Predicate.isRecord(properties) && Object.hasOwn(properties, step)) return walk(properties[step], depth + 1, [])
    if (additionalProperties || patternProperties) return walk(additionalProperties, depth + 1, [])
    const fields = Predicate.isRecord(properties) ? Object.keys(properties) : []
    const isOpen = fields.length === 0 && additionalProperties !== false && [type ?? "object"].flat().includes("object")
    return isOpen ? undefined : { depth, fields }
  }
  return walk(root, 0, [])
}
