// Generated lines, run by bash itself. Its PATH has only stubs that say their names, and no line names a real program.
import { spawnSync } from "node:child_process"
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { FastCheck as fc } from "effect"
import { afterAll, expect, it } from "vitest"
import { fromData } from "../rules.fixture.js"
import { decided } from "./lines.fixture.js"

const seed = Number(process.env.FUZZ_SEED ?? 17)
const scale = Number(process.env.FUZZ_SCALE ?? 1)

const root = mkdtempSync(join(tmpdir(), "countersign-bash-"))
const [bin, cwd] = [join(root, "bin"), join(root, "work")]
afterAll(() => rmSync(root, { recursive: true }))

const stub = (path: string, body: string): void => writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 })
mkdirSync(bin)
for (const name of ["ok", "okay", "ok-not", "bad"]) stub(join(bin, name), `echo ${name} >&3`)
stub(join(bin, "git"), 'echo "git $1" >&3')
stub(join(bin, "env"), 'exec "$@"')

const contents = (): string => JSON.stringify(readdirSync(cwd).map((name) => [name, readFileSync(join(cwd, name))]))
const furnish = (): string => {
  rmSync(cwd, { recursive: true, force: true })
  mkdirSync(cwd)
  stub(join(cwd, "ok"), "echo ./ok >&3")
  return contents()
}
const untouched = furnish()

const bash = spawnSync("sh", ["-c", "command -v bash"], { encoding: "utf8" }).stdout.trim()

const run = (line: string): Readonly<{ started: ReadonlyArray<string>; wrote: boolean }> => {
  // A variable that the line inherits may hold anything. FUNCNEST ends a function that calls itself.
  const env = { PATH: bin, HOME: cwd, FUNCNEST: "2", B: "bad", X: "a[$(bad)]" }
  const stdio = ["ignore", "ignore", "ignore", "pipe"] as const
  const { output, error } = spawnSync(bash, ["--norc", "-c", line], { cwd, env, stdio: [...stdio], timeout: 20_000 })
  if (error) throw error
  const wrote = contents() !== untouched
  if (wrote) furnish()
  return { started: String(output[3]).split("\n").slice(0, -1), wrote }
}

/** A template is split at each ·, where a mutation may go. % is a line, and _ a word. */
const templates = (text: string): ReadonlyArray<ReadonlyArray<string>> =>
  text
    .trim()
    .split(/\n\s*| {3,}/)
    .map((each) => each.replaceAll("⏎", "\n").replaceAll("´", "`").replaceAll("§", "$").split("·"))

const plain = {
  "%": templates(String.raw`
    ok   ok· ·_   ok· ·_· ·_   git· ·status· ·_   echo· ·_   env· ·ok   'ok'· ·_   test· ·_   printf· ·%s· ·_
    %·;·%   %· ·&&· ·%   %·||·%   %·|·%   %· &· ·%   %·⏎·%   (·%·)   {· ·%·;· ·}   !· ·%   if ·%·; then ·%·; fi
    ok· 2>&1   ok· >/dev/null· ·_   ok· <·ok   ok· <<<·_   ok· ·#· ·_   ok· <<·'E'·⏎·_·⏎·E·⏎·ok   ok· ·\⏎·_`),
  _: templates(String.raw`
    a   bad   -v   *   ~   $B   "$X"   §{·B·}   {a,bad}   \;·bad   _·_   '·; bad·'   "·&& bad·"   '·$(bad)·'   "·\$(bad)·"`)
}

const hostile = {
  "%": templates(String.raw`
    bad   okay   ok-not   git· ·push   git· ·statuses   git· ·$B   git· {push,status}   ./ok   $B   §{B}· ok   {bad,ok}   b\ad
    PATH=.· ·ok   PATH=.·;·ok   for PATH in .·; do ok; done   printf· -v PATH .·;·ok   read PATH <<<.·;·ok   hash -p ./ok ok·;·ok
    ok· ()· { bad; }·;·ok   function ok { ./ok; }·;·ok   env· ·bad   env· ·env· ·$B   eval· ·bad   command· ·bad   exec· ·bad
    time· ·bad   trap· bad EXIT   coproc· bad   test· -v ·"$X"   test· -v ·'a[$(bad)]'   [[ X -eq 1 ]]   ((·X·))   case a in a)·bad·;; esac
    ok· >·f   ok· >>·f   ok· 2>·f   ok· &>·f   ok· >|·f   ok· <>·f   ok· >&·f   {· ok; }· >·f   >·f   echo· a· >·ok   ok· 1>&·$B
    ok· <<·E·⏎·$(bad)·⏎·E   ok· <<·E·⏎·E·\⏎·⏎·bad·⏎·E   ok· a·#·;·bad   ok· ·# \⏎·bad`),
  _: templates(String.raw`
    $(·%·)   "·$(·bad·)·"   ´·bad·´   "·´·bad·´·"   <(·bad·)   >(·bad·)   §{·A:-·$(bad)·}   $((·X·))   $[·X·]   §{X@P}   §{B:X}
    §{B[X]}   §{!X}   $'·\'·'·;·bad·;·\'   "·$·\⏎·(bad)·"   $"·$(bad)·"   \\·;·bad   {a,·$(bad)·}`)
}

const marks = [...";&|()<>{}'\"`\\$#!=* \t\n\r", "\\\n", "$(", "bad", " bad ", "é", "\u00a0"]

const lineOf = (picks: Iterator<number>): string => {
  const pick = <A>(all: ReadonlyArray<A>): A => all[picks.next().value % all.length] as A
  const oneIn = (n: number): boolean => picks.next().value % n === 0
  const expand = (token: string, depth: number): ReadonlyArray<string> => {
    // What follows an absolute path must not become part of it.
    if (token !== "%" && token !== "_") return [token.replace("/dev/null", "$& ")]
    if (depth > 3) return ["ok"]
    return pick((oneIn(5) ? hostile : plain)[token]).flatMap((each) => expand(each, depth + 1))
  }
  const tokens = [...expand("%", 0)]
  while (oneIn(2)) tokens.splice(picks.next().value % (tokens.length + 1), oneIn(3) ? 1 : 0, pick(marks))
  return tokens.join("")
}

const generated = (count: number): ReadonlyArray<string> => {
  const picks = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: count * 20 + 1000 }).values()
  return [...new Set(Array.from({ length: count }, () => lineOf(picks)))]
}

const allowedBy = async (rules: ReadonlyArray<object>, count: number): Promise<ReadonlyArray<string>> => {
  const set = await fromData({ rules: rules.map((rule, at) => ({ name: `r${at}`, action: "shell.run", ...rule })) })
  const each = hostile["%"]
    .concat(hostile._.map((word) => ["ok ", ...word]))
    .map((it) => it.join("").replace("%", "bad"))
  return [...each, ...generated(count * scale)].filter(
    (command) => decided(set, { command, cwd, home: cwd }).then === "allow"
  )
}

it(`starts none but the allowed programs, and writes no file, in a line that is allowed (seed ${seed})`, async () => {
  const command = ["ok", "git status", "echo", "printf", "test", "env", "env ok"]
  const lines = await allowedBy([{ command, then: "allow" }], 1500)
  const results = lines.map((line) => ({ line, ...run(line) }))
  const isAllowed = (name: string): boolean => command.includes(name)
  expect(results.filter(({ started, wrote }) => wrote || !started.every(isAllowed))).toEqual([])
  expect(results.filter(({ started }) => started.length > 1).length).toBeGreaterThan(30)
}, 600_000)
