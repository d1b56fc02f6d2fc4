import { expect, it } from "vitest"
import { serve } from "./server.fixture.js"

const written = (value: unknown) => `${JSON.stringify(value, null, 1)}\n`

it("serves the routes and staff tools of the committed reports", async () => {
  const owner = await (await serve({ tools: [] })).staff()
  const document = (await owner("GET /v1/openapi.json")).body
  await expect(written(document)).toMatchFileSnapshot("../../../surface/openapi.json")
  const tools = (await owner("GET /v1/tools")).body.data.flatMap(({ name, inputSchema: { properties, required } }) => [
    name,
    ...Object.keys(properties).map((field) => `  ${field}${required?.includes(field) ? " (required)" : ""}`)
  ])
  await expect(`${tools.join("\n")}\n`).toMatchFileSnapshot("../../../surface/staff-tools.txt")
})
