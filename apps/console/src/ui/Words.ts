/** `awaiting_approval` and `targetId` become "Awaiting approval" and "Target id". */
export const inWords = (name: string): string =>
  name
    .replace(/_|(?=[A-Z])/g, " ")
    .toLowerCase()
    .replace(/^./, (first) => first.toUpperCase())

export const counted = (amount: number, one: string, many = `${one}s`): string =>
  `${amount.toLocaleString()} ${amount === 1 ? one : many}`

/** At most two units, rounded down. */
export const spanOf = (millis: number): string => {
  const seconds = Math.max(0, Math.floor(millis / 1000))
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit)) as [
    number,
    number,
    number
  ]
  if (days >= 2) return `${days} days`
  if (hours >= 1) return minutes % 60 === 0 ? `${hours} h` : `${hours} h ${minutes % 60} min`
  return minutes >= 1 ? `${minutes} min` : `${seconds} s`
}
