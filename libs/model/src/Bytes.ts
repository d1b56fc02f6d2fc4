import { limits } from "./Limits.js"

/** The first `mostBytes`, and then it stops reading. Ask for one more than a limit to learn whether that was passed. */
export const readAtMost = async (
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  mostBytes: number
): Promise<Buffer> => {
  const chunks: Array<Uint8Array> = []
  let size = 0
  for await (const chunk of source) {
    chunks.push(chunk)
    if ((size += chunk.length) >= mostBytes) break
  }
  return Buffer.concat(chunks, Math.min(size, mostBytes))
}

const [quote, backslash, openArray, closeArray, openObject, closeObject] = Buffer.from('"\\[]{}')

/**
 * Whether JSON text is far past the limit of nesting, with room for whatever wraps a value. Ask before parsing:
 * `JSON.parse` needs more than 256 MiB of heap for 8 MiB of brackets. The exact limit is checked on the parsed value.
 */
export const nestsFarTooDeep = (json: Uint8Array): boolean => {
  for (let at = 0, depth = 0, inString = false; at < json.length; at++) {
    const byte = json[at]
    if (byte === quote) inString = !inString
    else if (inString) at += byte === backslash ? 1 : 0
    else if (byte === closeArray || byte === closeObject) depth--
    else if ((byte === openArray || byte === openObject) && ++depth > 2 * limits.nesting) return true
  }
  return false
}
