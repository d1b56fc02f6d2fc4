import { readFileSync } from "node:fs"
import { Validator } from "@seriousme/openapi-schema-validator"
import { Ajv2020 } from "ajv/dist/2020.js"
import { expect, it } from "vitest"

// Surface.test.ts holds the served document to this file.
const text = readFileSync(new URL("../../../surface/openapi.json", import.meta.url), "utf8")

it("is valid by the official schema of OpenAPI 3.1, and its references resolve", async () => {
  const validator = new Validator()
  expect(await validator.validate(JSON.parse(text))).toEqual({ valid: true })
  expect(validator.version).toBe("3.1")
  expect(JSON.stringify(validator.resolveRefs().paths["/v1/me"])).not.toContain("$ref")
})

// The official schema looks at neither of these.
it("has only valid JSON Schemas, which can be loaded together", () => {
  const inPlace: Array<object> = []
  const { components } = JSON.parse(text.replaceAll("#/components/schemas/", "#/$defs/"), (key, value) => {
    if (key === "schema") inPlace.push(value)
    return value
  })
  expect(inPlace.length).toBeGreaterThan(100)
  const ajv = new Ajv2020({ strict: false, validateFormats: false })
  expect(() => ajv.addSchema({ $defs: { ...components.schemas, ...inPlace } }, "all")).not.toThrow()
  expect(text).not.toContain('"$id"')
})

it("declares each path's parameters, and no parameter or operation twice", () => {
  const ids: Array<string> = []
  for (const [path, methods] of Object.entries<object>(JSON.parse(text).paths)) {
    for (const { operationId, parameters } of Object.values(methods)) {
      ids.push(operationId)
      const names = parameters.map((each) => `${each.in} ${each.name}`)
      expect([...new Set(names)]).toEqual(names)
      const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => `path ${name}`)
      expect(names.filter((name) => name.startsWith("path ")).sort()).toEqual(inPath.sort())
    }
  }
  expect([...new Set(ids)]).toEqual(ids)
})
