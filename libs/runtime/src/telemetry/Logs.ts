import { enclosingSpan, errorText, inert } from "@countersign/model"
import { Array, Cause, Fiber, Logger, Option } from "effect"

export const inertLines = (text: string): string => text.split("\n").map(inert).join("\n")

const textOf = (message: unknown): string => inert(Array.ensure(message).map(errorText).join(" "))

const toStderr = Logger.map((line: string) => void process.stderr.write(`${line}\n`))

export const textLogger: Logger.Logger<unknown, void> = Logger.make(({ date, logLevel, message, cause }) => {
  const stack = Cause.isEmpty(cause) ? "" : `\n${inertLines(Cause.pretty(cause))}`
  return `${date.toISOString()} ${logLevel.label} ${textOf(message)}${stack}`
}).pipe(toStderr)

/** The fields for a trace have the names that OpenTelemetry gives them in logs that are not OTLP. */
export const jsonLogger = (app: string): Logger.Logger<unknown, void> =>
  Logger.make(({ date, logLevel, message, cause }) => {
    const span = Option.getOrUndefined(Option.map(Fiber.getCurrentFiber(), enclosingSpan))
    return JSON.stringify({
      time: date,
      level: logLevel.label.toLowerCase(),
      app,
      message: textOf(message),
      error: Cause.isEmpty(cause) ? undefined : inertLines(Cause.pretty(cause)),
      trace_id: span?.traceId,
      span_id: span?.spanId
    })
  }).pipe(toStderr)
