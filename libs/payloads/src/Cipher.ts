import { createCipheriv, createDecipheriv } from "node:crypto"
import { drawRandom, sha256 } from "@countersign/model"
import { Option } from "effect"

const [keyBytes, nonceBytes, saltBytes, tagBytes] = [32, 12, 16, 16]

export interface Sealed {
  readonly dataKey: Buffer
  /** The nonce, the ciphertext and the tag. */
  readonly contents: Buffer
  /** Of the salt and the plain text. The salt is inside the ciphertext, so without the key it confirms no guess. */
  readonly hash: string
}

/** AES-256-GCM under a new key. `id` is authenticated, so contents cannot be moved to another payload. */
export const seal = (id: string, json: string): Sealed => {
  const random = drawRandom(keyBytes + nonceBytes + saltBytes)
  const dataKey = random.subarray(0, keyBytes)
  const nonce = random.subarray(keyBytes, -saltBytes)
  const salted = Buffer.concat([random.subarray(-saltBytes), Buffer.from(json)])
  const cipher = createCipheriv("aes-256-gcm", dataKey, nonce).setAAD(Buffer.from(id))
  const contents = Buffer.concat([nonce, cipher.update(salted), cipher.final(), cipher.getAuthTag()])
  return { dataKey, contents, hash: sha256(salted) }
}

/** None when the contents, the key or the id is not the one that was sealed. */
export const unseal: (id: string, dataKey: Buffer, contents: Buffer) => Option.Option<{ json: string; hash: string }> =
  Option.liftThrowable((id, dataKey, contents) => {
    const decipher = createDecipheriv("aes-256-gcm", dataKey, contents.subarray(0, nonceBytes), {
      authTagLength: tagBytes
    })
    decipher.setAAD(Buffer.from(id)).setAuthTag(contents.subarray(-tagBytes))
    const salted = Buffer.concat([decipher.update(contents.subarray(nonceBytes, -tagBytes)), decipher.final()])
    return { json: salted.toString("utf8", saltBytes), hash: sha256(salted) }
  })
