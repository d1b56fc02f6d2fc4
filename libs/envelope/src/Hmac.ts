import { hash } from "node:crypto"

/** The HMAC-SHA256 of a text, in hex, under a secret that the function does not give away. */
export type Hmac = (text: string) => string

const block = 64
const room = 4096

/**
 * RFC 2104 over two one-shot hashes, with the pads made once. `createHmac` sets up a native object and the pads for
 * each message, which was a quarter of the cost of receiving an envelope.
 */
export const hmacWith = (secret: string): Hmac => {
  const key = Buffer.byteLength(secret) > block ? hash("sha256", secret, "buffer") : new TextEncoder().encode(secret)
  const padded = (pad: number, spare: number) => {
    const buffer = Buffer.alloc(block + spare, pad)
    buffer.set(key.map((byte) => byte ^ pad))
    return buffer
  }
  const inner = padded(0x36, room)
  const outer = padded(0x5c, 32)
  return (text) => {
    // A UTF-16 unit takes up to three bytes.
    const message = text.length * 3 <= room ? inner : padded(0x36, Buffer.byteLength(text))
    const end = block + message.write(text, block)
    outer.write(hash("sha256", message.subarray(0, end), "binary"), block, "binary")
    return hash("sha256", outer, "hex")
  }
}
