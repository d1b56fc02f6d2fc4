import { finished, type Readable, Transform } from "node:stream"
import { formatBytes, InvalidInput, limits, lineSplitter, nestsFarTooDeep } from "@countersign/model"
import { Effect, type Scope } from "effect"

/** The largest input of a tool, and room for what travels with it. */
export const messageBytes: number = limits.payloadBytes + 2 * 1024 * 1024

/** A shorter line is cheap to parse however deep it is, and so can be refused in an answer to its id. */
const cheapBytes = 256 * 1024

const problemIn = (line: Buffer): string | undefined => {
  if (line.length > messageBytes) return `larger than the limit of ${formatBytes(messageBytes)}`
  const tooDeep = line.length > cheapBytes && nestsFarTooDeep(line)
  return tooDeep ? `nested deeper than the limit of ${limits.nesting} levels` : undefined
}

/** Passes on the lines that are safe to parse, and stops at the first that is not. */
export const boundedLines = (
  input: Readable,
  refuse: (error: InvalidInput) => void
): Effect.Effect<Readable, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const split = lineSplitter(messageBytes)
      const lines = new Transform({
        transform(chunk: Buffer, _, next) {
          for (const line of split(chunk)) {
            const problem = problemIn(line)
            if (problem) return refuse(new InvalidInput({ message: `A message on standard input is ${problem}.` }))
            this.push(Buffer.concat([line, Buffer.from("\n")]))
          }
          next()
        }
      })
      finished(input, { writable: false }, () => lines.end())
      return input.pipe(lines, { end: false })
    }),
    (lines) => Effect.sync(() => input.unpipe(lines))
  )
