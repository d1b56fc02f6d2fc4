import type { TestProject } from "vitest/node"
import { startSeaweedFs } from "./SeaweedFs.js"

declare module "vitest" {
  interface ProvidedContext {
    s3Url: string
  }
}

export default async (project: TestProject): Promise<() => Promise<void>> => {
  const { url, stop } = await startSeaweedFs()
  project.provide("s3Url", url)
  return stop
}
