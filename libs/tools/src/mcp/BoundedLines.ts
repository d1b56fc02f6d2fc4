import { finished, type Readable, Transform, type Writable } from "node:stream"
import { excessIn, formatBytes, InvalidInput, limits, lineSplitter, outermostLevel } from "@countersign/model"
import { Effect, Option, Schema, type Scope } from "effect"

/** The largest input of a tool, and room for what travels with it. */
export const messageBytes: number = limits.payloadBytes + 2 * 1024 * 1024

/** A shorter line is cheap to parse whatever it holds, so the gate can refuse it, and record that. */
const cheapBytes = 256 * 1024

const invalidParams = -32602

const decodeRequest = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Struct({ id: Schema.Union(Schema.String, Schema.Number), method: Schema.String }))
)

const requestIdOf = (line: Buffer): string | number | undefined => {
  const head = outermostLevel(line)
  return excessIn(head) ? undefined : Option.getOrUndefined(decodeRequest(head.toString()))?.id
}

/** `id` is that of a request that can be answered with the problem. */
const refusalOf = (line: Buffer): { problem: string; id?: string | number | undefined } | undefined => {
  if (line.length > messageBytes) return { problem: `is larger than the limit of ${formatBytes(messageBytes)}` }
  const excess = line.length > cheapBytes ? excessIn(line) : undefined
  // An honest client can send too many rows, and should keep its session.
  return excess?.limit === "values" ? { ...excess, id: requestIdOf(line) } : excess
}

/** Passes on the lines that are safe to parse. It answers one that is not on `output` if it can, and stops otherwise. */
export const boundedLines = (
  input: Readable,
  output: Writable,
  refuse: (error: InvalidInput) => void
): Effect.Effect<Readable, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const split = lineSplitter(messageBytes)
      const lines = new Transform({
        transform(chunk: Buffer, _, next) {
          for (const line of split(chunk)) {
            const refusal = refusalOf(line)
            if (refusal === undefined) {
              this.push(Buffer.concat([line, Buffer.from("\n")]))
              continue
            }
            const message = `A message on standard input ${refusal.problem}.`
            if (refusal.id === undefined) return refuse(new InvalidInput({ message }))
            const error = { code: invalidParams, message, data: { code: "INVALID_INPUT" } }
            output.write(`${JSON.stringify({ jsonrpc: "2.0", id: refusal.id, error })}\n`)
          }
          next()
        }
      })
      finished(input, { writable: false }, () => lines.end())
      return input.pipe(lines, { end: false })
    }),
    (lines) => Effect.sync(() => input.unpipe(lines))
  )
