const KiB = 1024
const MiB = 1024 * KiB

/** Input past one of these is refused at once. Sizes are UTF-8 bytes. */
export const limits: Readonly<
  Record<
    | "identifierBytes"
    | "summaryBytes"
    | "entryBytes"
    | "payloadBytes"
    | "shellLineBytes"
    | "nesting"
    | "values"
    | "pageRows",
    number
  >
> = {
  identifierBytes: 512,
  summaryBytes: 4 * KiB,
  entryBytes: 64 * KiB,
  payloadBytes: 8 * MiB,
  shellLineBytes: 256 * KiB,
  nesting: 64,
  // In one JSON document. Time and memory follow this count more than the size: `{}` is 2 bytes, and takes 60 of heap.
  values: 100_000,
  pageRows: 200
}

export const formatBytes = (bytes: number): string =>
  bytes % MiB === 0 ? `${bytes / MiB} MiB` : bytes % KiB === 0 ? `${bytes / KiB} KiB` : `${bytes} bytes`
