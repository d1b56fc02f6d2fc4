import { cli, testDatabase } from "@countersign/testing"
import { expect, it, vi } from "vitest"

it("serves on a port that the system picks, refuses a busy one, and exits with 0 on SIGTERM", async () => {
  const { start, run } = cli((await testDatabase()).env)
  const dev = start(["dev", "--port", "0"])
  const [, url, port] = await vi.waitUntil(
    () => /^Serving (http:\/\/127\.0\.0\.1:(\d+))[^]*Ctrl-C/.exec(dev.output.stdout),
    60_000
  )
  const token = await run(/npx countersign (.+)\)/.exec(dev.output.stdout)![1]!.split(" "))
  const me = await fetch(`${url}/v1/me`, { headers: { authorization: `Bearer ${token.stdout.trim()}` } })
  expect(await me.json()).toMatchObject({ principal: { type: "agent", id: "dev" } })

  expect(await run(["serve", "--port", port!])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("the port is in use")
  })
  dev.child.kill("SIGTERM")
  expect(await dev.finished).toMatchObject({ status: 0, stderr: expect.stringContaining("Stopping") })
})
