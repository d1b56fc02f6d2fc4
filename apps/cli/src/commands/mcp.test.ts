import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { cli as builtProgram, repositoryRoot, testDatabase } from "@countersign/testing"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { expect, it, onTestFinished, vi } from "vitest"
import { cli } from "../cli.fixture.js"

const config = `
import { defineTool } from "${pathToFileURL(`${repositoryRoot}dist/promises.js`)}"
console.log("Loading.")
const input = { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } }
const action = { name: "invoice.refund", targetType: "invoice", commandTargetField: "invoice", approval: "required" }
const handler = async () => (process.stdout.write("Paying."), "paid")
export default { tools: [defineTool({ name: "refund", description: "", scopes: ["refunds"], input, action, handler })] }
`

const withConfig = (program) => {
  writeFileSync(join(program.cwd, "tools.mjs"), config)
  return program
}

it("serves a token's caller, waits for an approval from another process, and obeys a revocation", async () => {
  const { env } = await testDatabase()
  const { cwd, json } = withConfig(cli(env))
  const token = await json(["tokens", "create", "--for", "agent:clerk", "--scopes", "refunds"])
  const client = new Client({ name: "test", version: "1" })
  const onerror = (client.onerror = vi.fn())
  onTestFinished(() => client.close())
  const args = [`${repositoryRoot}dist/cli.js`, "mcp", "--wait", "1m", "--config", "tools.mjs"]
  const environment = { ...env, COUNTERSIGN_TOKEN: token.secret }
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, cwd, env: environment, stderr: "ignore" })
  )
  expect((await client.listTools()).tools).toMatchObject([{ name: "refund" }])

  const refund = { name: "refund", arguments: { invoice: "i1" } }
  let approving
  const onprogress = ({ message }) =>
    (approving ??= json(["approvals", "approve", /request (\S+)\.$/.exec(message)![1]!, "--yes"]))
  expect((await client.callTool(refund, { onprogress })).structuredContent).toEqual({ result: "paid" })
  await approving

  await json(["tokens", "revoke", token.id])
  expect((await client.callTool(refund)).content[0].text).toContain("The token is revoked")
  await expect(client.listTools()).rejects.toThrow("The token is revoked")
  expect(onerror).not.toHaveBeenCalled()
})

it("keeps stdout for the protocol, ends with stdin, and starts only for one known caller", async () => {
  const { env } = await testDatabase()
  const [plain, withToken] = [
    withConfig(builtProgram({ ...env, COUNTERSIGN_TOKEN: "" })),
    builtProgram({ ...env, COUNTERSIGN_TOKEN: "x" })
  ]
  const [served, nobody, both, invalid] = await Promise.all([
    plain.run(["mcp", "--as", "agent:a", "--config", "tools.mjs"]),
    plain.run(["mcp"]),
    withToken.run(["mcp", "--scopes", "refunds"]),
    withToken.run(["mcp"])
  ])
  expect(served).toEqual({ status: 0, stdout: "", stderr: "Loading.\n" })
  expect(nobody).toMatchObject({ status: 2, stderr: expect.stringContaining("Say who is calling") })
  expect(both).toMatchObject({ status: 2, stderr: expect.stringContaining("Leave out --as") })
  expect(invalid).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("The token is not valid") })
})
