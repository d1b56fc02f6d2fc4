// The examples of the pages on remote commands and the client, against `countersign dev`.
import { execFile } from "node:child_process"
import { cpSync } from "node:fs"
import { promisify } from "node:util"
import { describeOnServer, scratchFolder, serverDatabase } from "@countersign/testing"
import { build } from "esbuild"
import { gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { countersign, fromRoot, script, started } from "./process.fixture.js"

const snippets = fromRoot("apps/example/src/snippets/elsewhere")

describeOnServer("a command that runs elsewhere", () => {
  it("runs once from a shell, from the client and in process", async () => {
    const home = { cwd: scratchFolder(), env: { DATABASE_URL: await serverDatabase() } }
    cpSync(`${snippets}/countersign.yaml`, `${home.cwd}/countersign.yaml`)
    const server = started(home, "dev", "--port", "0", "--rules", "countersign.yaml")
    const env = {
      COUNTERSIGN_TOKEN: (await countersign(home, "tokens", "create", "--for", "agent:support")).trim(),
      COUNTERSIGN_URL: (await server.printed(/Serving (\S+)\/v1/))[1]
    }

    const shell = () =>
      promisify(execFile)("sh", [`${snippets}/refund.sh`], { env: { PATH: process.env.PATH, ...env } })
    expect((await shell()).stdout).toBe("Refunding\nsucceeded\n")
    expect((await shell()).stdout).toBe('{"refundId":"re_1"}\n')

    const client = () => script({ ...home, env }, "snippets/elsewhere/client.ts")
    const waiting = client()
    await countersign(home, "approvals", "approve", (await waiting.printed(/approve (\S+)/))[1], "--yes")
    expect(await waiting.finished()).toMatch(/\nRefunding\nre_2\n$/)
    expect(await client().finished()).toBe("re_2\n")

    expect(await script(home, "snippets/elsewhere/in-process.ts").finished()).toBe("Refunded\n")
  })
})

it("bundles the built client for a browser, in under 10 kB compressed", async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: [fromRoot("dist/client.js")],
    platform: "browser",
    format: "esm",
    bundle: true,
    write: false,
    metafile: true
  })
  expect(Object.keys(metafile.inputs).filter((path) => path.includes("node_modules"))).toEqual([])
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(10_000)
})
