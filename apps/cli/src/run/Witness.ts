// Ctrl-C and most supervisors signal a whole process group, which a child shares with us, while `kill` signals us
// alone. Many programs take a second signal as an order to skip their cleanup, so only the latter may be passed on.
// Node does not say where a signal came from. An idle `cat` in the same group does, by dying of it or not.
//
// Giving the child a group of its own would also take away its terminal, and hide it from a SIGKILL to ours.
import { type ChildProcessByStdio, spawn } from "node:child_process"
import type { Readable, Writable } from "node:stream"

export interface Witness {
  /** Whether a signal that has just reached this process went to the others in its group too. */
  readonly saw: (signal: NodeJS.Signals) => Promise<boolean>
  readonly dismiss: () => void
}

/** A death longer ago than this was of a signal for the `cat` alone, such as a script's `pkill cat`. */
const sameMomentMillis = 1000

export const summonWitness = (): Witness => {
  const deaths = new Map<NodeJS.Signals, number>()
  let dismissed = false

  const start = (): Readonly<{ cat: ChildProcessByStdio<Writable, Readable, null>; ended: Promise<void> }> => {
    const cat = spawn("/bin/cat", { stdio: ["pipe", "pipe", "ignore"], env: {}, cwd: "/" })
    cat.stdin.on("error", () => {})
    cat.on("exit", (_, signal) => {
      if (signal === null || dismissed) return
      deaths.set(signal, performance.now())
      current = start()
    })
    return { cat, ended: new Promise((resolve) => cat.on("exit", () => resolve()).on("error", () => resolve())) }
  }
  let current = start()

  return {
    saw: async (signal) => {
      const [{ cat, ended }, asked] = [current, performance.now()]
      // It cannot echo with a fatal signal on its way, so either answer means that `deaths` is up to date.
      await Promise.race([ended, new Promise((resolve) => cat.stdout.once("data", resolve) && cat.stdin.write("."))])
      const died = deaths.get(signal) ?? -Infinity
      deaths.delete(signal)
      return died > asked - sameMomentMillis
    },
    dismiss: () => {
      dismissed = true
      current.cat.stdin.end()
    }
  }
}
