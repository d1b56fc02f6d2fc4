import { Duration, Either, ParseResult, Schema } from "effect"
import { ownWords } from "./Decode.js"

/** RFC 3339 in UTC with six decimals, such as `2026-01-02T03:04:05.678901Z`. Text order is time order. */
export type Timestamp = string

const months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
const time = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?`
const zone = String.raw`(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?`
const weekday = String.raw`(?:[a-z]{3,9},? )?`
const month = String.raw`(?<month>${months.join("|")})[a-z]*`

// Only spellings with one meaning: ISO 8601 and its relatives, RFC 2822, and git's default.
const spellings = [
  String.raw`(?<year>\d{4})[-/](?<month>\d\d?)[-/](?<day>\d\d?)(?:[t ]${time} ?${zone})?`,
  String.raw`${weekday}(?<day>\d\d?) ${month} (?<year>\d{4})(?:,? ${time} ?${zone})?`,
  String.raw`${weekday}${month} +(?<day>\d\d?) ${time} (?<year>\d{4}) ?${zone}`
].map((pattern) => new RegExp(`^${pattern}$`))

const pad = (digits: string | number = 0): string => String(digits).padStart(2, "0")

const offsetOf = (text: string): string =>
  /^[+-]/.test(text) ? `${text.slice(0, 3)}:${text.slice(3).replace(":", "") || "00"}` : "Z"

/** Reads a time without losing microseconds. The left side completes the sentence "The field …". */
export const parseTimestamp = (text: string): Either.Either<Timestamp, string> => {
  const spelled = text.length > 100 ? "" : text.trim().toLowerCase()
  const parts = spellings.map((spelling) => spelling.exec(spelled)?.groups).find((groups) => groups !== undefined)
  if (parts === undefined) return Either.left("must be a time such as 2026-01-31T09:30:00Z, with the year first")
  if (parts.zone === undefined) return Either.left("names no time zone: give a time of day with Z or an offset")

  const monthNumber = months.indexOf(parts.month ?? "") + 1 || parts.month
  const local = `${parts.year}-${pad(monthNumber)}-${pad(parts.day)}T${pad(parts.hour)}:${parts.minute}:${pad(parts.second)}`
  const utc = new Date(local + offsetOf(parts.zone)).toJSON() as string | null
  // Date turns 30 February into March, so the day must survive the round trip.
  if (utc === null || !/^(?!0000)\d{4}-/.test(utc) || !new Date(`${local}Z`).toJSON().startsWith(local)) {
    return Either.left("is not a date and time that exists")
  }
  return Either.right(`${utc.slice(0, 19)}.${(parts.fraction ?? "").padEnd(6, "0").slice(0, 6)}Z`)
}

/** A time from a caller, as text or as a Date. */
export const TimestampInput: Schema.Schema<Timestamp, string | Date> = Schema.transformOrFail(
  Schema.Union(Schema.String, Schema.ValidDateFromSelf).annotations({ description: "a time, as text or a Date" }),
  Schema.String,
  {
    decode: (value, _, ast) =>
      Either.mapLeft(
        parseTimestamp(typeof value === "string" ? value : value.toISOString()),
        (problem) => new ParseResult.Type(ast, value, ownWords(problem))
      ),
    encode: ParseResult.succeed
  }
)

/** Adds whole milliseconds, and keeps the microseconds. */
export const addDuration = (timestamp: Timestamp, duration: Duration.DurationInput): Timestamp => {
  const later = new Date(Date.parse(`${timestamp.slice(0, 23)}Z`) + Math.round(Duration.toMillis(duration)))
  return later.toISOString().slice(0, 23) + timestamp.slice(23)
}
