import { randomBytes } from "node:crypto"
import { inject } from "vitest"
import { s3Client, s3Credentials } from "./SeaweedFs.js"
import type {} from "./servicesSetup.js"

export interface TestBucket {
  readonly options: { readonly url: string; readonly credentials: typeof s3Credentials }
  /** The same credentials, for a child process. */
  readonly env: Readonly<Record<string, string>>
  /** Every object, by its key, in key order. */
  readonly objects: () => Promise<ReadonlyMap<string, Buffer>>
}

/** A new prefix in a real bucket. Only for `*.services.test.ts`. */
export const testBucket = (): TestBucket => {
  const root = `${inject("s3Url")}/probe`
  const prefix = randomBytes(8).toString("hex")
  return {
    options: { url: `${root}/${prefix}`, credentials: s3Credentials },
    env: { AWS_ACCESS_KEY_ID: s3Credentials.accessKeyId, AWS_SECRET_ACCESS_KEY: s3Credentials.secretAccessKey },
    objects: async () => {
      const listing = await (await s3Client.fetch(`${root}?list-type=2&prefix=${prefix}/`)).text()
      if (!listing.includes("<IsTruncated>false<")) throw new Error("The bucket's listing is not whole.")
      const objects = new Map<string, Buffer>()
      for (const key of Array.from(listing.matchAll(/<Key>(.*?[^/])<\/Key>/g), (found) => String(found[1])).sort()) {
        const response = await s3Client.fetch(`${root}/${key}`)
        objects.set(key.slice(prefix.length + 1), Buffer.from(await response.arrayBuffer()))
      }
      return objects
    }
  }
}
