import { readFileSync } from "node:fs"
import { join } from "node:path"
import { repositoryRoot } from "@countersign/testing"
import ts from "typescript"
import { expect, it } from "vitest"

const { exports: paths } = JSON.parse(readFileSync(join(repositoryRoot, "package.json"), "utf8"))
const entries = Object.entries(paths).flatMap(([name, { types }]) =>
  types ? [[name, join(repositoryRoot, types)]] : []
)

const [printer, nowhere] = [ts.createPrinter(), ts.createSourceFile("", "", ts.ScriptTarget.Latest)]
const print = (node: ts.Node) =>
  printer
    .printNode(ts.EmitHint.Unspecified, node, nowhere)
    .replace(/\$\d+|readonly /g, "")
    .replace(/\s+/g, " ")
const sorted = <Node extends ts.Node>(nodes: ReadonlyArray<Node>) =>
  nodes
    .map((node) => [print(node), node] as const)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, node]) => node)

/** The compiler lists members in the order in which it met their names, which differs from build to build. */
const inOrder = (type: ts.TypeNode): string => {
  const visit = (given: ts.Node): ts.Node => {
    const node = ts.visitEachChild(given, visit, undefined)
    if (ts.isUnionTypeNode(node)) return ts.factory.createUnionTypeNode(sorted(node.types))
    return ts.isTypeLiteralNode(node) ? ts.factory.createTypeLiteralNode(sorted(node.members)) : node
  }
  return print(visit(type))
}

it("has the exports of the committed report", async () => {
  const options = { strict: true, module: ts.ModuleKind.NodeNext, types: [] }
  const program = ts.createProgram(
    entries.map(([, file]) => file),
    options
  )
  const checker = program.getTypeChecker()
  const show = (type: ts.Type) =>
    inOrder(
      checker.typeToTypeNode(type, undefined, ts.NodeBuilderFlags.NoTruncation | ts.NodeBuilderFlags.IgnoreErrors)
    )
  const isOurs = ({ declarations }: ts.Symbol) => !declarations?.[0].getSourceFile().fileName.includes("node_modules")
  const members = (type: ts.Type, prefix = "") =>
    (type.isUnion() ? [] : type.getProperties())
      .filter((member) => isOurs(member) && !member.name.startsWith("__@") && member.name !== "prototype")
      .map(
        (member) =>
          `  ${prefix}${member.name}${member.flags & ts.SymbolFlags.Optional ? "?" : ""}: ${show(checker.getTypeOfSymbol(member))}`
      )
      .sort()

  const describe = (name: string, symbol: ts.Symbol, isValue: boolean) => {
    const [value, declared] = [checker.getTypeOfSymbol(symbol), checker.getDeclaredTypeOfSymbol(symbol)]
    if (!isValue) {
      return [
        `type ${name}${declared.isUnion() ? ` = ${declared.types.map(show).sort().join(" | ")}` : ""}`,
        ...members(declared)
      ]
    }
    const service = value.getProperty("Service")
    if (service) return [`service ${name}`, ...members(checker.getTypeOfSymbol(service)), ...members(value, "static ")]
    if (symbol.flags & ts.SymbolFlags.Class) return [`class ${name}`, ...members(declared)]
    const own = members(value)
    return [`const ${name}${own.length > 0 ? "" : `: ${show(value)}`}`, ...own]
  }

  const exportsOf = (file: string) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
  const resolved = (alias: ts.Symbol) => (alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias)
  const isValue = (alias: ts.Symbol) =>
    (resolved(alias).flags & ts.SymbolFlags.Value) !== 0 && !ts.isTypeOnlyExportDeclaration(alias.declarations[0])

  // A value that only the declarations have would compile, and then fail when it is imported.
  for (const [, file] of entries) {
    const real = Object.keys(await import(file.replace(/\.d\.ts$/, ".js")))
    expect(
      exportsOf(file)
        .filter(isValue)
        .map(({ name }) => name)
        .sort()
    ).toEqual(real.sort())
  }

  const seen = new Map<ts.Symbol, string>()
  const report = entries.flatMap(([path, file]) => {
    const entry = path.replace(".", "countersign")
    const lines = exportsOf(file)
      .toSorted((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((alias) => {
        const symbol = resolved(alias)
        if (seen.has(symbol)) return `${alias.name}, as in ${seen.get(symbol)}`
        seen.set(symbol, entry)
        return describe(alias.name, symbol, isValue(alias))
      })
    return [`# ${entry}`, "", ...lines, ""]
  })
  await expect(report.join("\n")).toMatchFileSnapshot("../../../surface/exports.txt")
})
