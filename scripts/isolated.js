// Runs a command in a network namespace that has only loopback, so that nothing it starts can reach another machine.
import { spawnSync } from "node:child_process"

const unshare = ["--net", ...(process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"])]
const within = (command, options) =>
  spawnSync("unshare", [...unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...command], {
    env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin`, COUNTERSIGN_TEST_ISOLATED: "1" },
    ...options
  })

const trial = within(["true"], { encoding: "utf8" })
if (trial.status !== 0) {
  console.error(`
== The tests with real coding agents were NOT run, and no client was started.
== They need Linux, unshare and ip, and the right to make a network namespace: ${trial.error?.message ?? trial.stderr.trim()}
`)
  // By convention, 77 is a test that was skipped.
  process.exit(77)
}
process.exit(within(process.argv.slice(2), { stdio: "inherit" }).status ?? 1)
