import { ownWords, DurationUpTo } from "@countersign/model"
import { Duration, Schema } from "effect"

/** How a worker runs its jobs. */
export interface WorkerConfig {
  /** How long a worker may be silent before others take its jobs. It beats six times in that. The default is 30 seconds. */
  readonly lease?: Duration.DurationInput | undefined
  /** A job that takes longer is stopped, and tried again. The default is 2 minutes. */
  readonly jobTimeout?: Duration.DurationInput | undefined
  /** How many jobs one worker runs at once. The default is 4. */
  readonly concurrency?: number | undefined
}

export interface Pace {
  readonly leaseMillis: number
  readonly beatMillis: number
  readonly jobMillis: number
  readonly concurrency: number
}

export const WorkerShape: Schema.Schema.AnyNoContext = Schema.Struct({
  lease: Schema.optional(
    DurationUpTo("1 hour").pipe(Schema.filter((millis) => millis >= 1000 || ownWords("must be at least 1 second")))
  ),
  jobTimeout: Schema.optional(DurationUpTo("1 hour")),
  concurrency: Schema.optional(
    Schema.Number.pipe(
      Schema.filter(
        (n) => (Number.isInteger(n) && n >= 1 && n <= 10) || ownWords("must be a whole number from 1 to 10")
      )
    )
  )
})

export const paceOf = ({ lease = "30 seconds", jobTimeout = "2 minutes", concurrency = 4 }: WorkerConfig): Pace => ({
  leaseMillis: Duration.toMillis(lease),
  beatMillis: Duration.toMillis(lease) / 6,
  jobMillis: Duration.toMillis(jobTimeout),
  concurrency
})
