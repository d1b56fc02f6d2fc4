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
