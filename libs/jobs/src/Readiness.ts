import type { WorkerEvents } from "graphile-worker"
import type { Pace } from "./Settings.js"

/** Whether a worker takes jobs. Its heartbeats alone do not tell: they may go by another connection than its polls. */
export interface Readiness {
  readonly isReady: () => boolean
  /** Follows a new pool of graphile-worker's, and gives what to call at each of its heartbeats. */
  readonly follow: (events: WorkerEvents) => () => void
  /** It is final, though heartbeats go on while the jobs in hand finish. */
  readonly stop: () => void
}

export const makeReadiness = ({ leaseMillis, beatMillis }: Pace): Readiness => {
  let isTakingJobs = (): boolean => false
  let stopped = false
  return {
    isReady: () => !stopped && isTakingJobs(),
    follow: (events) => {
      const polls = new Map<string, number>()
      let beatAt = -Infinity
      let troubled = false
      const answered = ({ worker }: { worker: { workerId: string } }): void => void polls.delete(worker.workerId)
      events.on("worker:getJob:start", ({ worker }) => polls.set(worker.workerId, performance.now()))
      events.on("worker:getJob:empty", answered).on("job:start", answered)
      events.once("worker:getJob:error", () => (troubled = true))
      isTakingJobs = () => {
        const now = performance.now()
        return !troubled && now - beatAt < leaseMillis / 2 && [...polls.values()].every((at) => now - at < beatMillis)
      }
      return () => (beatAt = performance.now())
    },
    stop: () => (stopped = true)
  }
}
