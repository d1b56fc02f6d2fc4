import { wholeValue } from "@countersign/payloads"
import { Predicate, SchemaAST } from "effect"

// Both give the names of the members that a schema marks as secret. An element or a record's value that is secret
// makes the member around it so. Names and not paths, so that a recursive schema has an answer too.

const isMarked = (schema: unknown): boolean =>
  (Predicate.hasProperty(schema, "writeOnly") && schema.writeOnly === true) ||
  (Predicate.hasProperty(schema, "format") && schema.format === "password")

const isRedacted = ({ annotations }: SchemaAST.AST): boolean =>
  Predicate.isTagged(annotations[SchemaAST.TypeConstructorAnnotationId], "effect/Redacted")

/** Walks a graph of schemas once for each name that a node is reached under. */
const collect = <Node>(
  root: Node,
  isSecret: (node: Node) => boolean,
  children: (node: Node, name: string) => ReadonlyArray<readonly [Node, string]>
): ReadonlyArray<string> => {
  const seen = new Map<Node, Set<string>>()
  const names = new Set<string>()
  for (const todo = [[root, wholeValue] as readonly [Node, string]]; todo.length > 0;) {
    const [node, name] = todo.pop() as readonly [Node, string]
    // A schema that is made anew at each level has no end, and so nothing of it is known to be safe.
    if (seen.size > 100_000) return [wholeValue]
    const reached = seen.get(node) ?? new Set()
    if (reached.has(name)) continue
    seen.set(node, reached.add(name))
    if (isSecret(node)) names.add(name)
    else todo.push(...children(node, name))
  }
  return [...names]
}

/** `Schema.Redacted`, or a `jsonSchema` annotation with `writeOnly` or the format `password`. */
export const secretsInSchema = (root: SchemaAST.AST): ReadonlyArray<string> =>
  collect(
    root,
    (ast) =>
      isRedacted(ast) ||
      isMarked(ast.annotations[SchemaAST.JSONSchemaAnnotationId]) ||
      // As in parseJson: the secret is somewhere inside one string.
      (SchemaAST.isTransformation(ast) &&
        SchemaAST.isStringKeyword(SchemaAST.encodedAST(ast)) &&
        secretsInSchema(ast.to).length > 0),
    (ast, name) => {
      const within = (members: ReadonlyArray<SchemaAST.AST>): Array<readonly [SchemaAST.AST, string]> =>
        members.map((member) => [member, name])
      switch (ast._tag) {
        case "TypeLiteral":
          return [
            ...ast.propertySignatures.map(
              ({ type, name: key, annotations }) => [SchemaAST.annotations(type, annotations), String(key)] as const
            ),
            ...within(ast.indexSignatures.map(({ type }) => type))
          ]
        case "TupleType":
          return within([...ast.elements, ...ast.rest].map(({ type }) => type))
        case "Union":
          return within(ast.types)
        case "Declaration":
          return within(ast.typeParameters)
        case "Refinement":
          return within([ast.from])
        case "Transformation":
          return within([ast.from, ast.to])
        case "Suspend":
          return within([ast.f()])
        default:
          return []
      }
    }
  )

/** `writeOnly: true`, or the format `password`. */
export const secretsInJsonSchema = (root: unknown): ReadonlyArray<string> =>
  collect(root, isMarked, (node, name) =>
    Object.entries(Predicate.isObject(node) ? node : {}).flatMap(
      ([keyword, value]): Array<readonly [unknown, string]> => {
        if (keyword === "$defs" || keyword === "definitions") return []
        if (keyword === "properties") return Object.entries(Object(value)).map(([key, member]) => [member, key])
        if (keyword !== "$ref" || typeof value !== "string") return [[value, name]]
        const path = value.split("/").slice(1)
        return [[path.reduce((at, key) => Object(at)[key.replaceAll("~1", "/").replaceAll("~0", "~")], root), name]]
      }
    )
  )
