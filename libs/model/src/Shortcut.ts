// Schema's parser looks for each key among all the known ones, and builds an issue for each that it is not. For an
// entry, that is an eighth of the work of an append. So good input takes a shortcut, compiled from the same schema.
import { Option, ParseResult, Predicate, Schema, SchemaAST } from "effect"

export const strictly: SchemaAST.ParseOptions = { onExcessProperty: "error" }

/** The input is bad. Schema's parser can say why. */
export const declined: unique symbol = Symbol("declined")

type Shortcut = (input: unknown) => unknown

const bySchema = (ast: SchemaAST.AST): Shortcut => {
  const decode = ParseResult.decodeUnknownOption(Schema.make(ast), strictly)
  return (input) => Option.getOrElse(decode(input), () => declined)
}

const isConstant = (ast: SchemaAST.AST): boolean => SchemaAST.isLiteral(ast) || SchemaAST.isUndefinedKeyword(ast)

const forUnion = (ast: SchemaAST.Union): Shortcut => {
  const [other, ...more] = ast.types.filter((member) => !isConstant(member))
  if (more.length > 0) return bySchema(ast)
  const constants = new Set<unknown>(
    ast.types.filter(isConstant).map((member) => (SchemaAST.isLiteral(member) ? member.literal : undefined))
  )
  const otherwise = other ? shortcutFor(other) : () => declined
  return (input) => (constants.has(input) ? input : otherwise(input))
}

const forStruct = ({ propertySignatures }: SchemaAST.TypeLiteral): Shortcut => {
  const fields = propertySignatures.map(({ name, type, isOptional }) => ({ name, isOptional, read: shortcutFor(type) }))
  const known = new Set<PropertyKey>(fields.map(({ name }) => name))
  return (input) => {
    if (!Predicate.isRecord(input) || !Reflect.ownKeys(input).every((key) => known.has(key))) return declined
    const output: Record<PropertyKey, unknown> = {}
    for (const { name, isOptional, read } of fields) {
      if (isOptional && !Object.hasOwn(input, name)) continue
      if ((output[name] = read(input[name as string])) === declined) return declined
    }
    return output
  }
}

const forRefinement = (ast: SchemaAST.Refinement): Shortcut => {
  const from = shortcutFor(ast.from)
  return (input) => {
    const value = from(input)
    return value !== declined && Option.isNone(ast.filter(value, strictly, ast)) ? value : declined
  }
}

/** Gives what Schema would decode the input to, or else `declined`. */
export const shortcutFor = (ast: SchemaAST.AST): Shortcut => {
  switch (ast._tag) {
    case "StringKeyword":
      return (input) => (typeof input === "string" ? input : declined)
    case "Refinement":
      return forRefinement(ast)
    case "Union":
      return forUnion(ast)
    case "TypeLiteral":
      return ast.indexSignatures.length === 0 && ast.propertySignatures.length > 0 ? forStruct(ast) : bySchema(ast)
    default:
      return bySchema(ast)
  }
}
