import { cli, testDatabase } from "@countersign/testing"
import { expect, it, vi } from "vitest"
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
