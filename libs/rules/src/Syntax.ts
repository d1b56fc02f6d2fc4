// Walking the tree of an expression.
import type { ASTNode } from "@marcbachmann/cel-js"

const isNode = (value: unknown): value is ASTNode => typeof value === "object" && value !== null && "op" in value

const childrenOf = (node: ASTNode): ReadonlyArray<ASTNode> => ([node.args] as Array<unknown>).flat(2).filter(isNode)

export const nodesOf = (node: ASTNode): ReadonlyArray<ASTNode> => [node, ...childrenOf(node).flatMap(nodesOf)]

/** A variable, and the fields that lead into it. Null stands for any item or member. */
export type Path = ReadonlyArray<string | null>

/** What each variable of a loop or a binding stands for. Undefined where that is no path. */
type Scope = ReadonlyMap<string, Path | undefined>

const pathOf = (node: ASTNode, scope: Scope): Path | undefined => {
  if (node.op === "id") return scope.has(node.args) ? scope.get(node.args) : [node.args]
  if (node.op === "." || node.op === ".?") return pathOf(node.args[0], scope)?.concat(node.args[1])
  if (node.op !== "[]" && node.op !== "[?]") return undefined
  const key = node.args[1].op === "value" ? node.args[1].args : null
  return pathOf(node.args[0], scope)?.concat([typeof key === "string" ? key : null])
}

const loops = ["all", "exists", "exists_one", "map", "filter"]

/** Every path that an expression reads, each as far as it is written out. */
export const pathsOf = (node: ASTNode, scope: Scope = new Map()): ReadonlyArray<Path> => {
  const within = (nodes: ReadonlyArray<ASTNode>, inner = scope): ReadonlyArray<Path> =>
    nodes.flatMap((each) => pathsOf(each, inner))
  const path = pathOf(node, scope)
  if (path) {
    const keys = (step: ASTNode): ReadonlyArray<ASTNode> => {
      const [from, ...key] = childrenOf(step)
      return from ? [...keys(from), ...key] : []
    }
    return [path, ...within(keys(node))]
  }
  if (node.op === "rcall") {
    const [name, receiver, [variable, first, ...rest]] = node.args
    if (variable?.op === "id" && first && (name === "bind" || loops.includes(name))) {
      const [source, body] = name === "bind" ? [first, rest] : [receiver, [first, ...rest]]
      const stands = pathOf(source, scope)?.concat(name === "bind" ? [] : [null])
      return [...within([source]), ...within(body, new Map(scope).set(variable.args, stands))]
    }
  }
  return within(childrenOf(node))
}
