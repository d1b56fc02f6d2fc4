// A test ledger's time. It runs as the real one does, from where it was put, and jumps only forward.
import { InvalidInput, parseDuration } from "@countersign/model"
import { Duration, Option } from "effect"

export interface Clock {
  readonly now: () => number
  readonly pass: (duration: unknown) => void
}

/** The ledger packs a time into 52 bits of microseconds, which last until 2112. */
const [earliest, latest] = [Date.UTC(1971, 0), Date.UTC(2100, 0)]

const millisOf = (duration: unknown): number | undefined => {
  if (typeof duration === "number") return duration
  if (typeof duration === "string") return parseDuration(duration)
  return Option.getOrUndefined(Option.map(Duration.decodeUnknown(duration), Duration.toMillis))
}

export const makeClock = (startAt: Date | string = new Date()): Clock => {
  const start = new Date(startAt).getTime()
  if (!(start >= earliest && start < latest)) {
    const message = 'startAt must be a time from 1971 to 2099, such as "2030-01-07T09:00:00Z".'
    throw new InvalidInput({ field: "startAt", message })
  }
  let offset = start - Date.now()
  const now = (): number => Date.now() + offset
  return {
    now,
    pass: (duration) => {
      const millis = millisOf(duration) ?? Number.NaN
      if (!(millis >= 0 && now() + millis < latest)) {
        const message = 'duration must be such as "90m", "2 days" or milliseconds, not negative, and end before 2100.'
        throw new InvalidInput({ field: "duration", message })
      }
      offset += Math.ceil(millis)
    }
  }
}
