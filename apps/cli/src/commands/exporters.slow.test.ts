import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import type { Entry, Page } from "@countersign/model"
import { receiver, repositoryRoot, testDatabase, webhookSecret } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"
import { entry, toLines } from "../lines.fixture.js"

it("shows why an exporter fails, and pauses, skips and resumes on the record", async () => {
  const accepted: Array<string> = []
  const { url } = await receiver((response, { body }) => {
    if (body.includes("poison")) return response.writeHead(422).end()
    accepted.push(...JSON.parse(body).entries.map(({ targetId }: Entry) => targetId))
    return response.end()
  })
  const { cwd, run, json, start } = cli({ ...(await testDatabase()).env, COUNTERSIGN_WEBHOOK_SECRET: webhookSecret })
  writeFileSync(
    join(cwd, "deployment.mjs"),
    `import { webhookSink } from "${pathToFileURL(join(repositoryRoot, "dist/index.js")).href}"
     const siem = { name: "siem", filter: { targetType: "order" }, sink: webhookSink({ url: "${url}" }) }
     export default { search: false, exporters: [siem] }`
  )
  const work = () => start(["worker", "--once", "--config", "deployment.mjs"]).finished
  await json(["record"], toLines([entry("1"), entry("poison"), entry("3")]))
  expect(await work()).toMatchObject({ status: 1, stderr: expect.stringContaining("Exporter siem") })

  const [listed, poison, unknown, vague, timeless, unconfirmed, foreign] = await Promise.all([
    run(["exporters", "list"]),
    json<Page<Entry>>(["entries", "list", "--target-id", "poison"]),
    run(["exporters", "pause", "seim"]),
    run(["exporters", "reset", "siem", "--yes"]),
    run(["exporters", "reset", "siem", "--to", "yesterday", "--yes"]),
    run(["exporters", "reset", "siem", "--to", "start"]),
    run(["exporters", "pause", "siem", "--org", "acme"])
  ])
  expect(listed.stdout).toMatch(/siem +failing +3 .*status 422/)
  expect([unknown, vague, timeless, unconfirmed, foreign]).toMatchObject([
    { status: 1, stderr: expect.stringContaining("no exporter seim") },
    { status: 2 },
    { status: 2, stderr: expect.stringContaining("--to must be a time") },
    { status: 1, stderr: expect.stringContaining("--yes") },
    { status: 1, stderr: expect.stringContaining("span organizations") }
  ])

  const { id } = poison.data[0]!
  await json(["exporters", "pause", "siem", "--as", "user:ada"])
  expect(await json(["exporters", "reset", "siem", "--past", id, "--yes"])).toMatchObject({
    state: "paused",
    skipped: { count: 1 }
  })
  expect([(await work()).status, accepted]).toEqual([0, []])
  await json(["exporters", "resume", "siem"])
  expect([(await work()).status, accepted]).toEqual([0, ["1", "3"]])

  const [after, history] = await Promise.all([
    json(["exporters", "list"]),
    json(["timeline", "exporter", "siem", "--order", "asc"])
  ])
  expect(after).toMatchObject({ data: [{ name: "siem", behind: 0, lastError: null }] })
  expect(history).toMatchObject({
    data: [
      { actionName: "countersign.exporter.pause", principalId: "ada" },
      { actionName: "countersign.exporter.reset", summary: expect.stringContaining(id) },
      { actionName: "countersign.exporter.resume" }
    ]
  })
})
