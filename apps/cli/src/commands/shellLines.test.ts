// Shell lines and edits, from the claim to the approver and back to the rules.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { RemoteCommands } from "@countersign/actions"
import { agent, repositoryRoot, start, testDatabase } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"
import { hostile, live } from "../lines.fixture.js"

const everyday = { name: "everyday", action: "shell.run", command: ["ls", "echo"], then: "allow" }
const standing = { name: "ask", action: "*", then: "hold", policy: { standing: { for: "8h" } } }

const given = async (rules: object) => {
  const { env, options } = await testDatabase()
  const { run } = await start({ rules }, options)
  const program = cli(env)
  writeFileSync(join(program.cwd, "countersign.yaml"), JSON.stringify(rules))
  const claim = (action: string, input: object) =>
    run(
      Effect.merge(
        Effect.flatMap(RemoteCommands, (it) => it.claim(agent(), { action, input, attempt: crypto.randomUUID() }))
      )
    )
  const shell = (command: unknown, cwd = "/p") => claim("shell.run", { command, cwd })
  const text = async (...args: ReadonlyArray<string>) => (await program.run(args)).stdout
  return { ...program, claim, shell, text }
}

it("shows the line, its folder and the parts that need approval, and keeps their text out of entries", async () => {
  const noPush = { name: "pushes", action: "shell.run", command: "git push", then: "hold" }
  const { shell, text } = await given({ rules: [everyday, noPush] })
  const command = `echo '😀' && git push upstream\nls > out; rm '${hostile}'`
  const { approvalId } = await shell(command, "/p/\u202ea")
  const shown = await text("approvals", "show", approvalId)
  expect(shown).toContain("Line:\n| echo '😀' && git push upstream\n| ls > out; rm 'say \"hi\"\\u{d}\n| \\u{1b}[2J")
  expect(shown).toContain("Folder:\n| /p/\\u{202e}a")
  expect(shown).toContain(
    "Needs approval:\n| git push upstream\n    The rule pushes matches it. No rule allows it.\n| ls > out\n    It redirects"
  )
  expect(shown).toMatch(/Command:\n\{\n {2}"command": "echo/)
  const listed = await text("approvals", "list")
  expect(listed).toContain("git push upstream")
  expect(shown + listed).not.toMatch(live)
  expect(await text("entries", "list", "--json")).toMatch(/^(?![^]*upstream)[^]*"why": ?"redirect"/)
  expect(await text("rules", "explain", approvalId)).toMatch(
    /Because of:\n\| git push upstream\n[^]*pushes +hold +decided +the call fits command \[git push\]/
  )

  const words = await shell(["rm", "a b", "it's"])
  expect(await text("approvals", "show", words.approvalId)).toContain("| rm 'a b' 'it'\\''s'\n    No rule allows it.")
  expect(await shell(`ls ${"a".repeat(256 * 1024)}`)).toMatchObject({
    _tag: "InvalidInput",
    message: "input.command is longer than the limit of 256 KiB for a shell line."
  })
})

it("shows an edit, a new file and a patch as diffs", async () => {
  const { claim, text } = await given({ rules: [] })
  const shown = async (input: object) =>
    text("approvals", "show", (await claim("file.write", { path: "/p/a", cwd: "/p", ...input })).approvalId)
  expect(await shown({ edits: [{ old: "a\nb\nz", new: "a\n- c\u202e\nz", all: true }] })).toContain(
    "Files:\n| /p/a\n\nChange:\n@ Wherever this occurs\n  a\n- b\n+ - c\\u{202e}\n  z\n\nCommand:"
  )
  expect(await shown({ content: "a\nb" })).toContain("in place of what it holds\n+ a\n+ b\n")
  expect(await shown({ patch: "*** Update File: a\n-a\n+b" })).toContain("@ *** Update File: a\n- a\n+ b\n")
})

it.each([
  ["no target", []],
  ["its folder for a target", [{ name: "shell.run", commandTargetField: "cwd" }]]
])("gives a standing approval for the exact line alone, where it has %s", async (_, actions) => {
  const { shell, run } = await given({ actions, rules: [standing] })
  const { approvalId } = await shell("make && rm -r out")
  const approve = (...flags) => run(["approvals", "approve", approvalId, "--yes", "--for", "1h", ...flags])
  expect(await approve("--only", "target")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("only this command")
  })
  await approve()
  for (let use = 0; use < 3; use++) expect(await shell("make && rm -r out")).toMatchObject({ state: "claimed" })
  for (const [line, cwd] of [["make"], ["rm -r out"], ["make && rm -r out /"], ["make && rm -r out", "/q"]])
    expect(await shell(line, cwd)).toMatchObject({ _tag: "ApprovalRequired" })
})

it("gives no standing approval for every file", async () => {
  const { claim, run } = await given({ rules: [standing] })
  const write = (path: string) => claim("file.write", { path, content: "" })
  await run(["approvals", "approve", (await write("/p/a")).approvalId, "--yes", "--for", "1h"])
  expect([await write("/p/a"), await write("/p/a"), await write("/p/b")]).toMatchObject([
    { state: "claimed" },
    { state: "claimed" },
    { _tag: "ApprovalRequired" }
  ])
})

it("suggests the commands that people approved, which a replay then allows", async () => {
  const { shell, text, json, cwd } = await given({ rules: [everyday] })
  const answer = async (vote: string, line: string) =>
    json(["approvals", vote, (await shell(line)).approvalId, "--yes"])
  for (const n of [1, 2]) {
    await answer("approve", `ls && npm test -- ${n}.ts`)
    await answer("approve", `git push --tags; bash -c 'make ${n}'; sudo`)
  }
  await answer("deny", "git push --force")
  expect((await json(["rules", "suggest", "--min", "2"])).data.map(({ rule }) => rule)).toEqual([
    {
      name: "allow-npm-test-a1",
      action: "shell.run",
      command: "npm test",
      when: "principal.type == 'agent' && principal.id == 'a1' && !has(input.unsandboxed) && input.cwd == '/p'",
      then: "allow"
    }
  ])
  const suggested = await text("rules", "suggest", "--min", "2")
  writeFileSync(join(cwd, "countersign.yaml"), `${suggested}  - ${JSON.stringify(everyday)}`)
  expect(await json(["rules", "replay"])).toMatchObject({ calls: 5, answers: { hold: { allow: 2, hold: 3 } } })
  expect(await text("rules", "replay")).toContain("shell.run ls && npm test -- 1.ts  was held, now allowed")
})

it("says in the summary that a line leaves the sandbox", async () => {
  const { claim, text } = await given({ rules: [] })
  await claim("shell.run", { command: "ls", unsandboxed: true })
  expect(await text("approvals", "list")).toContain("[outside the sandbox] ls")
})

it("leaves arguments free only where people have approved different ones", async () => {
  const { shell, text, json, cwd } = await given({ rules: [everyday] })
  const lines = ["rm -rf dist", "ls; rm -rf dist", "git push origin main"]
  for (const line of lines) await json(["approvals", "approve", (await shell(line)).approvalId, "--yes"])
  for (const line of ["rm -rf dist src", "git push origin main --force"]) await shell(line)
  writeFileSync(
    join(cwd, "countersign.yaml"),
    `${await text("rules", "suggest", "--min", "1")}  - ${JSON.stringify(everyday)}`
  )
  expect((await json(["rules", "replay"])).data.map(({ summary }) => summary)).toEqual(lines)
})

it("passes the cases of the manual's example", async () => {
  const file = join(repositoryRoot, "apps/example/src/snippets/shell-rules/countersign.yaml")
  expect(await cli({}).run(["rules", "test", "--rules", file])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("7 of 7")
  })
})
