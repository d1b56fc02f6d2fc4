import { limits } from "./Limits.js"

/** Room for an entry of the largest size with every character written as a six-byte escape. */
export const entryLineBytes: number = 8 * limits.entryBytes

/**
 * Takes chunks of bytes, and gives the lines that each completes. An unfinished line that has passed `mostBytes` is
 * given too, for the caller to refuse. Send a newline after the last chunk.
 */
export const lineSplitter = (mostBytes: number): ((chunk: Uint8Array) => ReadonlyArray<Buffer>) => {
  let unread = Buffer.alloc(0)
  return (chunk) => {
    const lines: Array<Buffer> = []
    unread = Buffer.concat([unread, chunk])
    for (let end = unread.indexOf("\n"); end >= 0; end = unread.indexOf("\n")) {
      lines.push(unread.subarray(0, end))
      unread = unread.subarray(end + 1)
    }
    return unread.length > mostBytes ? [...lines, unread] : lines
  }
}
