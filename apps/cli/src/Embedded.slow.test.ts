import type { Status } from "@countersign/runtime"
import { cli } from "@countersign/testing"
import { expect, it } from "vitest"
import { fromLines, numbered, toLines } from "./lines.fixture.js"

it("shares a new embedded database between commands, even along one pipe", async () => {
  const { run, json, start } = cli({})
  const [status] = await Promise.all([
    json<Status>(["status"]),
    json(["record"], toLines(numbered(1200))),
    json(["record", "--org", "other"], toLines(numbered(3)))
  ])
  expect(status.engine).toBe("embedded")

  // This record has input, and more to come, while the export that would feed it runs.
  const copy = start(["record", "--json"])
  copy.child.stdin.write(toLines(numbered(1200)))
  expect(fromLines((await run(["export"])).stdout)).toHaveLength(1203)
  copy.child.stdin.end()
  expect(JSON.parse((await copy.finished).stdout)).toEqual({ recorded: 1200, replayed: 0 })
})
