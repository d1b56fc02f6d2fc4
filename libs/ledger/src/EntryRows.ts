import { type Draft, type Entry, entryFields } from "@countersign/model"
import { selectList, snakeCase } from "@countersign/sql"

const columns = entryFields.map((field) => [field, snakeCase(field)] as const)

/**
 * Selects rows of `countersign.entries as e` as entries. They need no decoding: column types hold their shape, and
 * whoever trusts an `event` decodes it.
 */
export const entryColumns: string = selectList("e", entryFields)

export const toRow = (entry: Draft): Record<string, unknown> => {
  const row: Record<string, unknown> = {}
  for (const [field, column] of columns) {
    if (field !== "occurredAt" && entry[field] !== null) row[column] = entry[field]
  }
  return row
}

export const fromRow = (row: Readonly<Record<string, unknown>>): Entry =>
  Object.fromEntries(columns.map(([field, column]) => [field, row[column] ?? null])) as unknown as Entry
