/** An event after a tool holds its output as well as its input. */
const mostMebibytes = 64

export const readText = async (stream: AsyncIterable<Buffer>, name: string): Promise<string> => {
  const chunks: Array<Buffer> = []
  let size = 0
  for await (const chunk of stream) {
    if ((size += chunk.length) > mostMebibytes * 2 ** 20)
      throw new Error(`${name} is larger than the limit of ${mostMebibytes} MiB.`)
    chunks.push(chunk)
  }
  return new TextDecoder().decode(Buffer.concat(chunks))
}

export const writeText = (stream: NodeJS.WritableStream, text: string): Promise<void> =>
  new Promise((resolve, reject) => stream.write(text, (error) => (error ? reject(error) : resolve())))
