// The use of limits as it would have been, by recorded time. No I/O.
import type { Finding } from "@countersign/rules"
import { BigDecimal } from "effect"

/** One total. A use costs two numbers for as long as it is in the window. */
interface Window {
  readonly ends: Array<number>
  readonly amounts: Array<number>
  /** How many uses have been dropped from the front of the arrays. */
  dropped: number
  /** How many more have ended. */
  ended: number
  total: BigDecimal.BigDecimal
}

export interface Windows {
  readonly used: (finding: Finding, now: number) => BigDecimal.BigDecimal
  /** Returns the way to give the use back. */
  readonly spend: (finding: Finding, now: number) => () => void
  /** Forgets the totals that have nothing left in them. */
  readonly sweep: (now: number) => void
}

const zero = BigDecimal.fromBigInt(0n)

const takeOut = (window: Window, at: number): void => {
  window.total = BigDecimal.subtract(window.total, BigDecimal.unsafeFromNumber(window.amounts[at] ?? 0))
  window.amounts[at] = 0
}

const slide = (window: Window, now: number): Window => {
  while ((window.ends[window.ended] ?? Infinity) <= now) takeOut(window, window.ended++)
  if (window.ended * 2 > window.ends.length) {
    for (const list of [window.ends, window.amounts]) list.splice(0, window.ended)
    window.dropped += window.ended
    window.ended = 0
  }
  return window
}

/** Times are in milliseconds, and must never go back. */
export const makeWindows = (): Windows => {
  const windows = new Map<string, Window>()
  const keyOf = ({ rule, use }: Finding): string => `${rule.name}\0${use?.per}`
  return {
    used: (finding, now) => {
      const window = windows.get(keyOf(finding))
      return window ? slide(window, now).total : zero
    },
    spend: (finding, now) => {
      const { rule, use } = finding
      if (rule.limit === undefined || use === undefined) return () => {}
      const window = windows.get(keyOf(finding)) ?? { ends: [], amounts: [], dropped: 0, ended: 0, total: zero }
      windows.set(keyOf(finding), window)
      const place = window.dropped + window.ends.length
      window.ends.push(now + rule.limit.withinMillis)
      window.amounts.push(use.amount)
      window.total = BigDecimal.sum(window.total, BigDecimal.unsafeFromNumber(use.amount))
      return () => {
        if (place >= window.dropped) takeOut(window, place - window.dropped)
      }
    },
    sweep: (now) => {
      for (const [key, window] of windows) if (slide(window, now).ends.length === 0) windows.delete(key)
    }
  }
}
