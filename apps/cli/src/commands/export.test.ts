import { receiver, testDatabase, webhookSecret } from "@countersign/testing"
import { Webhook } from "standardwebhooks"
import { expect, it, vi } from "vitest"
import { cli } from "../cli.fixture.js"
import { entry, fromLines, numbered, patiently, toLines } from "../lines.fixture.js"

it("keeps its checkpoint when the reader leaves, follows until stopped, and resumes", async () => {
  const { run, json, start } = cli((await testDatabase()).env)
  await json(["record"], toLines(numbered(1500)))

  const abandoned = start(["export", "--checkpoint", "c"])
  abandoned.child.stdout.once("data", () => abandoned.child.stdout.destroy())
  expect(await abandoned.finished).toMatchObject({ status: 0, stderr: "" })

  const following = start(["export", "--checkpoint", "c", "--follow"])
  await json(["record"], toLines([entry("late", { organizationId: "other" })]))
  await vi.waitUntil(() => following.output.stdout.includes('"late"'), patiently)
  following.child.kill("SIGINT")
  const { status, stdout } = await following.finished
  expect(status).toBe(0)
  expect(fromLines(stdout)).toHaveLength(1501)

  const [resumed, confined] = await Promise.all([run(["export", "--checkpoint=c"]), run(["export", "--org", "other"])])
  expect(resumed).toMatchObject({ status: 0, stdout: "" })
  expect(fromLines(confined.stdout)).toMatchObject([{ targetId: "late" }])
})

it("writes CSV, and posts OCSF to a webhook that refuses at first", async () => {
  const { url, received } = await receiver((response) => response.writeHead(received.length === 1 ? 503 : 200).end())
  const { run, json } = cli({ ...(await testDatabase()).env, COUNTERSIGN_WEBHOOK_SECRET: webhookSecret })
  await json(["record"], toLines([entry("=1+1")]))
  const [csv, posted, mismatched] = await Promise.all([
    run(["export", "--format", "csv"]),
    run(["export", "--format", "ocsf", "--webhook", url]),
    run(["export", "--format", "csv", "--webhook", url])
  ])
  expect(csv.stdout).toMatch(/^id,occurredAt,.*\r\n.*,'=1\+1,.*\r\n$/)
  expect([posted.status, posted.stdout, mismatched.status, received.length]).toEqual([0, "", 2, 2])
  const { body, headers } = received[1]!
  expect(new Webhook(webhookSecret).verify(body, headers as Record<string, string>)).toMatchObject({
    entries: [{ class_uid: 6003, resources: [{ uid: "=1+1" }] }]
  })
})
