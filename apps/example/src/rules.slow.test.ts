// The README's one rules file, through a tool in code and through the gateway.
import { copyFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { scratchFolder, testDatabase } from "@countersign/testing"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { expect, it, onTestFinished } from "vitest"
import { countersign, fromRoot } from "./process.fixture.js"

const snippet = (name: string): string => fromRoot(`apps/example/src/snippets/rules/${name}`)

const paymentsServer = `
import { McpServer } from "${fromRoot("node_modules/@modelcontextprotocol/sdk/dist/esm/server/mcp.js")}"
import { StdioServerTransport } from "${fromRoot("node_modules/@modelcontextprotocol/sdk/dist/esm/server/stdio.js")}"
import { z } from "${fromRoot("node_modules/zod/index.js")}"

const server = new McpServer({ name: "payments", version: "1" })
server.registerTool("refund", { inputSchema: { paymentId: z.string(), cents: z.number().int().positive() } }, ({ cents }) => ({
  content: [{ type: "text", text: JSON.stringify({ refunded: cents }) }]
}))
await server.connect(new StdioServerTransport())
`

it.each([
  ["a tool in code", ["mcp", "--as", "agent:clerk", "--config", snippet("effect.config.ts")]],
  ["the gateway", ["gateway", "--rules", "countersign.yaml", "--", process.execPath, "payments.mjs"]]
])("lets small refunds run up to a daily total, and has two people approve a large one: %s", async (_, args) => {
  const place = { cwd: scratchFolder(), env: (await testDatabase()).env }
  copyFileSync(snippet("countersign.yaml"), join(place.cwd, "countersign.yaml"))
  writeFileSync(join(place.cwd, "payments.mjs"), paymentsServer)
  const client = new Client({ name: "test", version: "1" })
  onTestFinished(() => client.close())
  const command = { command: process.execPath, args: [fromRoot("dist/cli.js"), ...args] }
  await client.connect(new StdioClientTransport({ ...command, ...place, stderr: "ignore" }))

  const refund = async (paymentId: string, cents: number): Promise<string> =>
    (await client.callTool({ name: "refund", arguments: { paymentId, cents } })).content[0].text
  const approve = (held: string, by: string) =>
    countersign(place, "approvals", "approve", /apr_\w+/.exec(held)![0], "--yes", "--as", `user:${by}`)

  expect(await refund("p0", 10_001)).toContain("needs a person's approval")
  for (const id of ["p1", "p2", "p3", "p4", "p5"]) expect(await refund(id, 10_000)).toBe('{"refunded":10000}')
  const sixth = await refund("p6", 1)
  expect(sixth).toMatch(/needs a person's approval.*daily-total/)
  await approve(sixth, "ann")
  expect(await refund("p6", 1)).toBe('{"refunded":1}')

  const large = await refund("p7", 150_000)
  expect(large).toMatch(/the approval of 2 people.*large-refunds/)
  await approve(large, "ann")
  expect(await refund("p7", 150_000)).toContain("APPROVAL_REQUIRED")
  await approve(large, "bob")
  expect(await refund("p7", 150_000)).toBe('{"refunded":150000}')

  const usage = JSON.parse(await countersign(place, "rules", "usage", "--json"))
  expect(usage.data).toMatchObject([{ rule: "daily-total", used: 200_001, left: 0 }])
  expect(JSON.parse(await countersign(place, "rules", "replay", "--json"))).toMatchObject({ calls: 8, changed: 0 })
})
