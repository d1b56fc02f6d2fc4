import { type Draft, IdempotencyConflict, InvalidInput, type Unavailable } from "@countersign/model"
import { Array } from "effect"

export type AppendError = InvalidInput | IdempotencyConflict | Unavailable

/** A thousand entries of the largest size are 64 MiB, which one statement can still carry. */
export const batchRows = 1000

export const toBatches = (entries: ReadonlyArray<Draft>): ReadonlyArray<ReadonlyArray<Draft>> =>
  Array.chunksOf(entries, batchRows)

/** Says which entry of a larger whole an error is about. `place` turns its index into words. */
export const locate =
  (offset: number, place: (index: number) => string) =>
  <E extends AppendError>(error: E): E | InvalidInput | IdempotencyConflict => {
    if (error._tag === "Unavailable") return error
    const index = offset + (error.index ?? 0)
    const message = `${place(index)}: ${error.message}`
    return error._tag === "InvalidInput"
      ? new InvalidInput({ field: error.field, index, message })
      : new IdempotencyConflict({ index, message })
  }
