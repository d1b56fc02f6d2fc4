import { Effect } from "effect"
import { expect, it } from "vitest"
import { proposer } from "./Proposal.js"

const propose = await Effect.runPromise(proposer)
const commands = (line: string) => propose(line)?.flatMap(({ command }) => command ?? [])

it.each([
  ["git commit -m 'a b' && npm run build -- --watch", ["git commit", "npm run build"]],
  ["rm -rf build", ["rm -rf build"]],
  ["pytest -q 2>&1", ["pytest -q"]],
  ["node scripts/a.js", ["node scripts/a.js"]],
  ["python3 -m pytest", ["python3 -m pytest"]],
  ["npx vitest run a.ts", ["npx vitest run"]],
  ["timeout 5 make all", ["timeout 5 make all"]]
])("proposes for %j no more than %j", (line, expected) => expect(commands(line)).toEqual(expected))

it.each([
  ...["bash", "sudo", "env", "xargs", "node", "python3.12", "git", "npm run", "docker compose", "npx tsx", "sudo bash"],
  ...[
    "bash -c 'a b'",
    "node -e 'a()'",
    "npx node -e 'a()'",
    "uv run python",
    "ssh host",
    "deno eval 'a()'",
    "awk '{}'"
  ],
  ...["python3 - <<'E'\na\nE", "python3 /dev/stdin", "rm -rf $A", "rm *.o", "make all > log", "./run all", "eval a"]
])("proposes nothing for %j", (line) => expect(commands(line)).toEqual([]))
