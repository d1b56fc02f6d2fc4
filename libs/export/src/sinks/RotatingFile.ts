import { existsSync, statSync } from "node:fs"
import { type FileHandle, open, rename, writeFile } from "node:fs/promises"
import { dirname, extname } from "node:path"
import { readShortText, syncDirectory } from "@countersign/files"
import { positionOf } from "@countersign/ledger"
import type { Entry, Position } from "@countersign/model"
import { Option, Schema } from "effect"
import { type Format, placeOfLine } from "../Formats.js"

/** Beside the file. `last` ends the newest rotated file, which may have been shipped away since. */
const State = Schema.parseJson(
  Schema.Struct({
    owner: Schema.String,
    last: Schema.optional(Schema.Struct({ time: Schema.String, id: Schema.String }))
  })
)

export interface RotatingFile {
  /** Durably appends those of the entries that it does not have yet. After a failure, open the file again. */
  readonly append: (entries: ReadonlyArray<Entry>) => Promise<void>
  /** The last entry that it had when it was opened. */
  readonly foundLast: Position | undefined
  /** Sets the file aside, and takes no entry for a repeat of what was in it. */
  readonly startAfresh: () => Promise<void>
  /** Whether the path still names this file, with all that was written to it and no more. */
  readonly isInPlace: () => Promise<boolean>
  readonly close: () => Promise<void>
}

/** Cuts off half a line, whose entry will come again, and returns the last whole one. */
const mend = async (file: FileHandle): Promise<string> => {
  const { size } = await file.stat()
  for (let length = 64 * 1024; ; length *= 4) {
    const end = Buffer.alloc(Math.min(size, length))
    await file.read(end, 0, end.length, size - end.length)
    const whole = end.subarray(0, end.lastIndexOf("\n") + 1)
    const lineStart = whole.subarray(0, -1).lastIndexOf("\n") + 1
    if (lineStart === 0 && end.length < size) continue
    await file.truncate(size - end.length + whole.length)
    return whole.subarray(lineStart).toString()
  }
}

const setAside = async (path: string): Promise<void> => {
  const extension = extname(path)
  const nameAt = (millis: number): string =>
    `${path.slice(0, path.length - extension.length)}.${new Date(millis).toISOString().replace(/[-:.]/g, "")}${extension}`
  let millis = Date.now()
  while (existsSync(nameAt(millis))) millis++
  await rename(path, nameAt(millis))
  await syncDirectory(dirname(path))
}

const isAfter = ({ occurredAt, id }: Entry, last: Position | undefined): boolean =>
  last === undefined || occurredAt > last.time || (occurredAt === last.time && id > last.id)

/**
 * A whole line is never taken back, since a reader may have seen it. Instead the last one says which entries of a
 * repeated batch to drop. That holds only within one run, so a file with another `owner` is set aside first.
 */
export const openRotatingFile = async (
  path: string,
  { format, owner, rotateBytes }: Readonly<{ format: Format; owner: string; rotateBytes: number }>
): Promise<RotatingFile> => {
  const statePath = `${path}.state`
  const save = async (last: Position | undefined): Promise<void> => {
    await writeFile(`${statePath}.new`, Schema.encodeSync(State)({ owner, last }), { flush: true })
    await rename(`${statePath}.new`, statePath)
    await syncDirectory(dirname(path))
  }
  const state = Option.getOrUndefined(Schema.decodeUnknownOption(State)(await readShortText(statePath)))
  const headerBytes = Buffer.byteLength(format.header)
  let file = await open(path, "a+", 0o640)
  let size = 0
  let last: Position | undefined

  const reopen = async (): Promise<void> => {
    await setAside(path)
    await file.close()
    file = await open(path, "a+", 0o640)
  }
  const begin = async (): Promise<void> => {
    if ((await file.stat()).size === 0) await file.appendFile(format.header)
    // What a killed process wrote may not be on disk yet, and the checkpoint is about to pass it.
    await file.datasync()
    await syncDirectory(dirname(path))
    size = (await file.stat()).size
  }

  const startAfresh = async (): Promise<void> => {
    if ((await file.stat()).size > 0) await reopen()
    last = undefined
    await save(last)
    await begin()
  }

  try {
    // A file with no state is not ours to cut.
    const line = state === undefined ? "" : await mend(file)
    last = placeOfLine(format, line) ?? state?.last
    await (state?.owner === owner ? begin() : startAfresh())
  } catch (error) {
    await file.close()
    throw error
  }

  // Each line is encoded once, into a buffer that is used again. Joining a batch's text first costs far more.
  let buffer = Buffer.alloc(0)
  let pending = 0
  const encode = (line: string): number => {
    const needed = pending + 3 * line.length
    if (needed > buffer.length) buffer = Buffer.concat([buffer], 2 * needed)
    return buffer.write(line, pending)
  }
  const flush = async (): Promise<void> => {
    if (pending === 0) return
    await file.appendFile(buffer.subarray(0, pending))
    await file.datasync()
    size += pending
    pending = 0
  }

  return {
    append: async (entries) => {
      for (const entry of entries.filter((each) => isAfter(each, last))) {
        const line = format.line(entry)
        const bytes = encode(line)
        if (size + pending > headerBytes && size + pending + bytes > rotateBytes) {
          await flush()
          await save(last)
          await reopen()
          await begin()
          encode(line)
        }
        pending += bytes
        last = positionOf(entry)
      }
      await flush()
    },
    foundLast: last,
    startAfresh,
    isInPlace: async () => {
      const [ours, there] = [await file.stat(), statSync(path, { throwIfNoEntry: false })]
      return there?.dev === ours.dev && there.ino === ours.ino && ours.size === size
    },
    close: () => file.close()
  }
}
