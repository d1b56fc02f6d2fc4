import { createHmac } from "node:crypto"
import { expect, it } from "vitest"
import { hmacWith } from "./Hmac.js"

it("agrees with OpenSSL on both sides of the block size and of its own buffer", () => {
  const texts = [5000, 1366, 1365, 64, 1, 0].flatMap((length) => ["a", "€", "😀"].map((unit) => unit.repeat(length)))
  for (const secret of ["k", "k".repeat(63), "k".repeat(64), "k".repeat(65), "é".repeat(32), "é".repeat(33)]) {
    expect(texts.map(hmacWith(secret))).toEqual(
      texts.map((text) => createHmac("sha256", secret).update(text).digest("hex"))
    )
  }
})
