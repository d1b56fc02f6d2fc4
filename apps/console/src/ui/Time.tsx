import type { VNode } from "preact"
import { useEffect, useState } from "preact/hooks"
import { spanOf } from "./Words.js"

const useNow = (): number => {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000)
    return () => clearInterval(timer)
  }, [])
  return now
}

const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" } as const
const thisYear = new Intl.DateTimeFormat(undefined, { ...parts, hourCycle: "h23" })
const anyYear = new Intl.DateTimeFormat(undefined, { ...parts, hourCycle: "h23", year: "numeric" })

/** In the browser's time zone. What is not a time is returned as it is. */
export const localTime = (time: string): string => {
  const date = new Date(time)
  if (Number.isNaN(date.getTime())) return time
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(date)
}

export const Time = ({ at }: { at: string }): VNode => (
  <time dateTime={at} title={at}>
    {localTime(at)}
  </time>
)

const soonMillis = 15 * 60_000

export const TimeLeft = ({ until }: { until: string }): VNode => {
  const left = Date.parse(until) - useNow()
  return (
    <time dateTime={until} title={`Expires ${localTime(until)}`} class={left < soonMillis ? "soon" : undefined}>
      {left > 0 ? `${spanOf(left)} left` : "Expiring"}
    </time>
  )
}
