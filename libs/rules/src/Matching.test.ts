import type { Json } from "@countersign/model"
import { describe, expect, it } from "vitest"
import { fromData, refusalOf } from "./rules.fixture.js"
import { decided, places } from "./shell/lines.fixture.js"
import { reasonsOf, recordOf } from "./Verdict.js"

const given = async (...rules: ReadonlyArray<object>) => {
  const set = await fromData({ rules: rules.map((rule, at) => ({ name: `r${at}`, action: "*", ...rule })) })
  const call = (input: object) => decided(set, { ...places, ...input } as Json)
  return { call, line: (command: unknown) => call({ command }) }
}
const lines = (text: string): ReadonlyArray<string> =>
  text
    .trim()
    .split(/\n\s*/)
    .map((line) => line.replaceAll("⏎", "\n").replaceAll("´", "`").replaceAll("§", "$"))

describe("an allow by command", async () => {
  const { line } = await given(
    { command: ["git status", "git diff", "npm test", "timeout 5 ls", "env", "xargs", "bash", "find"], then: "allow" },
    { command: ["ls", "echo", "cat", "printf", "test", "cd"], then: "allow" }
  )

  it.each(
    lines(String.raw`
    git status
    git   'status' "-s"
    git status && ls -la | cat; npm test &
    ls⏎ls \⏎ -l
    (cd src && ls) || { echo no; }
    if test -f a; then cat a; else echo none; fi
    ls 2>&1 >/dev/null
    cat < a
    echo 'a; rm b' "c && d" '$(rm e)' \; rm
    echo $HOME "§{USER}" *.ts {a,b} ~/c
    git diff HEAD@{1} HEAD~2
    ls # rm a
    cat <<'END'⏎$(rm a)⏎END
    printf '%s\n' a
    timeout 5 ls -l
    find . -name '*.ts'
    env`)
  )("allows %j", (text) => expect(line(text).then).toBe("allow"))

  const why = {
    unlisted: lines(String.raw`
      git status; rm a
      git status && rm a
      git status || rm a
      git status | sh0
      git status & rm a
      git status⏎rm a
      (ls; rm a)
      lsof
      ls-all
      git statusx
      git 'status x'
      git
      git -c core.pager=a status
      LS`),
    substitution: lines(String.raw`
      ls $(rm a)
      ls "$(ls)"
      ls ´rm a´
      cat <(rm a)
      echo §{a:-$(rm a)}
      cat <<< $(rm a)`),
    redirect: lines(`
      ls > a
      ls >> a
      ls 2> a
      ls &> a
      ls >| a
      ls <> a
      ls >& a
      ls > /dev/null/../../a
      cat < /dev/tcp/localhost/1
      { ls; } > a`),
    variable: lines(`
      PATH=. ls
      A=1
      ls {A}>/dev/null
      for PATH in .; do ls; done`),
    function: ["ls() { rm a; }"],
    program: lines(`
      ./ls
      /bin/ls
      $LS
      l?
      {ls,a}`),
    builtin: lines(`
      printf -v PATH .
      test -v 'a[$(rm a)]'
      eval ls
      read A`),
    wrapper: lines(String.raw`
      env rm a
      xargs rm
      bash -c ls
      bash
      timeout 5 rm
      find . -exec rm {} \;`),
    syntax: lines(String.raw`
      echo $((a))
      ls # $(rm a)
      ls &>/dev/null rm a
      echo §{a@P}
      echo $'\x41'
      [[ a -eq b ]]
      cat <<END⏎$(rm a)⏎END
      l\⏎s`),
    character: ["ls \r a", "ls; echo '\u202e'"]
  }
  it.each(Object.entries(why).flatMap(([reason, texts]) => texts.map((text) => [text, reason])))(
    "holds %j, as %s",
    (text, reason) => {
      const verdict = line(text)
      expect([verdict.then, recordOf("v", verdict.findings, verdict).parts?.[0]?.why]).toEqual(["hold", reason])
    }
  )

  it.each(["", " ", "# ls", "ls '", "ls &&", "ls )", 5, [], null])("does not allow %j", (command) =>
    expect(line(command).then).toBe("hold")
  )

  it.each<[ReadonlyArray<string>, string]>([
    [["git", "status", "; rm $(a) > b"], "allow"],
    [["git status"], "hold"],
    [["./ls"], "hold"],
    [["env", "rm"], "hold"]
  ])("takes the list %j as words, and answers %s", (words, then) => expect(line(words).then).toBe(then))

  it("is not helped by an allow whose condition is false or fails, or that only observes", async () => {
    for (const other of [{ when: "false" }, { when: "input.absent" }, { observe: true }]) {
      const { line } = await given({ command: "ls", then: "allow" }, { command: "rm", then: "allow", ...other })
      expect(line("ls; rm a").then).toBe("hold")
    }
  })
})

describe("a deny by command", async () => {
  const { line } = await given({ then: "allow" }, { command: ["git push", "rm -rf"], then: "deny", message: "No." })

  it.each(
    lines(String.raw`
    git push
    ls; git push origin
    echo "$(git push)"
    echo ´git push´
    cat <(git push)
    cat <<END⏎$(git push)⏎END
    echo §{a:-$(git push)}
    f() { git push; }
    while true; do git push; done
    A=1 git push
    /usr/bin/git push
    g"i"t pu\sh
    $'\x67it' push
    GIT push
    git -C a --no-pager push
    git {push,origin}
    sudo -u me env A=1 timeout 5 git push
    bash -lc 'ls && git push'
    sh <<< 'git push'
    eval "git push"
    sh -c "git push⏎'"
    xargs git push
    find . -exec git push \;
    rm a -fr
    rm -r -f a`)
  )("denies %j", (text) => expect(line(text).then).toBe("deny"))

  it.each(["git status", "git stash push", "echo git push", "git commit -m 'git push'", "gitk push", "rm -r a"])(
    "leaves %j",
    (text) => expect(line(text).then).toBe("allow")
  )

  it.each(["git $A", "$A push", "git pu?h", "cat a | sh", "xargs git", `ssh a "echo it's"`])(
    "holds %j, which may come to it",
    (text) => {
      const verdict = line(text)
      expect(reasonsOf(verdict.findings, verdict)).toBe(
        "The rule r1 holds this call, since it may match what the line expands to."
      )
    }
  )

  it.each([
    ["cannot be parsed", "git push\n'"],
    ["nests", `${"echo $(".repeat(100)}ls${") ".repeat(100)}`],
    ["is longer than the limit of 256 KiB", `ls ${"a".repeat(256 * 1024)}`],
    ["has more than the limit of 10,000 words", `ls ${"a ".repeat(10_000)}`],
    ["is missing", undefined]
  ])("denies a line that %s", (problem, text) => {
    const verdict = line(text)
    expect([verdict.then, verdict.decidedBy[0]?.failure]).toEqual(["deny", expect.stringContaining(problem)])
  })

  it("does not match another command, though its condition fails", async () => {
    const { line } = await given({ command: "rm", when: "input.absent", then: "deny" })
    expect([line("ls").then, line("rm").then]).toEqual(["hold", "deny"])
  })

  it("counts only its own commands towards a limit", async () => {
    const { line } = await given({ command: "rm", limit: { within: "1h", max: 5 }, then: "deny" })
    expect([line("ls"), line("rm")].map(({ findings }) => findings[0]?.use?.amount)).toEqual([undefined, 1])
  })
})

describe("path", async () => {
  const { call, line } = await given(
    { path: ["src/**", "*.md"], then: "allow" },
    { path: "/tmp/**", then: "allow" },
    { command: ["cat", "cd", "dd", "ls"], then: "allow" },
    { path: ["/**/.env", "~/.ssh/**"], then: "deny" }
  )

  it.each<[object, string]>([
    [{ path: "/p/src/a/b.ts" }, "allow"],
    [{ path: "src/a.ts" }, "allow"],
    [{ path: "/p/a.md" }, "allow"],
    [{ paths: ["/p/src/a", "/tmp/b"] }, "allow"],
    [{ path: "/p/src/a", cwd: "/p/lib", root: "/p" }, "allow"],
    [{ path: "/p/docs/a.md" }, "hold"],
    [{ path: "/p/src/../a" }, "hold"],
    [{ path: "/p/srcs/a" }, "hold"],
    [{ path: "/p/SRC/a" }, "hold"],
    [{ path: "/q/src/a" }, "hold"],
    [{ path: "/q/src/a", cwd: "/*" }, "hold"],
    [{ paths: ["/p/src/a", "/p/b"] }, "hold"],
    [{ path: "/etc/a", via: ["/p/src/a"] }, "hold"],
    [{ path: "/p/src/.env" }, "deny"],
    [{ path: "/p/src/.ENV" }, "deny"],
    [{ path: "/p/src/a", via: ["/p/.env"] }, "deny"],
    [{ paths: ["/p/src/a", "/home/me/.ssh"] }, "deny"],
    [{ path: 5 }, "deny"],
    [{}, "deny"]
  ])("answers %j with %s", (input, then) => expect(call(input).then).toBe(then))

  it.each([
    ["cat src/a .envoy *.ts", "allow"],
    ["rm src/a", "hold"],
    ["cat $A", "hold"],
    ["cat .e*", "hold"],
    ["cd $A; cat a", "hold"],
    ["cat .env", "deny"],
    ["cat < a/../.e'n'v", "deny"],
    ["cat .{env,a}", "deny"],
    ["cat ~/.ssh/id", "deny"],
    ['cat "$HOME/.ssh/id"', "deny"],
    ["cat ../home/me/.ssh/id", "deny"],
    ["cd ~ && cat .ssh/id", "deny"],
    ["dd if=.env", "deny"],
    ["ls $(sh -c 'cat .env')", "deny"],
    [["cat", ".env"], "deny"]
  ])("answers the line %j with %s", (text, then) => expect(line(text).then).toBe(then))

  it("needs the command and the path of one rule in the same part", async () => {
    const { line } = await given({ then: "allow" }, { command: "rm", path: "src/**", then: "deny" })
    expect([line("rm src/a").then, line("rm a; ls src").then]).toEqual(["deny", "allow"])
  })
})

it("records where each part at fault is and why, and none of its text", async () => {
  const { line } = await given({ command: ["ls", "git"], then: "allow" }, { command: "git push", then: "hold" })
  const record = (text: string) => recordOf("v", line(text).findings, line(text))
  expect(record("ls && git push | tee secret")).toEqual({
    version: "v",
    decidedBy: ["r1"],
    parts: [
      { start: 6, end: 14, why: "rule", rule: "r1" },
      { start: 17, end: 27, why: "unlisted" }
    ]
  })
  expect(record("a;".repeat(60))).toMatchObject({ parts: { length: 50 }, moreParts: 10 })
})

it.each([
  ["command: 'git *', then: deny", "1:31: rules[0].command: has a wildcard"],
  ["command: [ls, 'a | b'], then: deny", "rules[0].command[1]: has shell syntax"],
  ["command: ' ', then: deny", "rules[0].command: must"],
  ["command: ./run, then: allow", "names its program by a path"],
  ["command: eval, then: allow", "can change the shell"],
  ["command: ls, path: src, then: allow", "never allows a shell line"],
  ["path: ../a, then: deny", "has .. in it"],
  ["path: src/, then: deny", "end with /**"],
  ["path: '**.ts', then: deny", "has ** within a name"],
  ["path: '*.{js,ts}', then: deny", "has syntax that path lacks"]
])("refuses the rule { %s }", async (rule, problem) =>
  expect(await refusalOf(`rules: [{ name: r, action: a, ${rule} }]`)).toContain(problem)
)
