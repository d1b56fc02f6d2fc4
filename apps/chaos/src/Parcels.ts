// Remote callers. Each is a process that sends several parcels at a time. If it dies, the next sends them again.
import { type ChildProcess, fork } from "node:child_process"
import { fromRoot } from "./Processes.js"
import type { World } from "./World.js"

export interface Order {
  readonly key: string
  /** What befalls it once it is claimed. After "no effect" it is sent again. */
  readonly mishap?: "killed before the effect" | "killed after the effect" | "no effect" | undefined
}

/** A parcel's value is the id of the command that sent it. */
export type Told = Readonly<{ key: string } & ({ commandId: string; isRecorded: boolean } | { code: string })>

export interface Caller {
  readonly send: (key: string) => Promise<void>
  readonly told: ReadonlyArray<Told>
  readonly kills: () => number
  readonly close: () => void
}

/** A kill finds the process's other parcels wherever they are. The first comes early, so that a short round has one. */
const mishapOf = (turn: number): Order["mishap"] => {
  if (turn % 30 === 3) return turn % 60 === 3 ? "killed after the effect" : "killed before the effect"
  return turn % 4 === 0 ? "no effect" : undefined
}

export const openCaller = ({ relay, outside, tokens, patienceMillis }: World): Caller => {
  const env = {
    TSX_TSCONFIG_PATH: fromRoot("tsconfig.built.json"),
    COUNTERSIGN_URL: relay.url,
    COUNTERSIGN_TOKEN: tokens.agent,
    CHAOS_OUTSIDE: outside.url,
    CHAOS_PATIENCE: String(patienceMillis)
  }
  const [told, awaited] = [Array<Told>(), new Map<string, () => void>()]
  let [turns, kills] = [0, 0]

  // An order that cannot reach a dying process goes to the next.
  const place = (order: Order): unknown => child.send(order, () => {})
  const start = (): ChildProcess =>
    fork(fromRoot("apps/chaos/src/caller.ts"), { env })
      .on("message", (answers: readonly [Told, Told]) => {
        told.push(...answers)
        awaited.get(answers[0].key)?.()
      })
      .on("exit", (status, signal) => {
        if (signal !== "SIGKILL") throw new Error(`A remote caller ended by itself, with ${signal ?? status}.`)
        kills++
        child = start()
        for (const key of awaited.keys()) place({ key })
      })
  let child = start()

  return {
    send: async (key) => {
      await new Promise<void>((answered) => {
        awaited.set(key, answered)
        place({ key, mishap: mishapOf(turns++) })
      })
      awaited.delete(key)
    },
    told,
    kills: () => kills,
    close: () => child.removeAllListeners("exit").kill("SIGKILL")
  }
}
