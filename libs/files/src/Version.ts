import { createRequire } from "node:module"

/** Found by the package's own name, which resolves from the sources and from the build alike. */
export const packageVersion = (): string =>
  (createRequire(import.meta.url)("countersign/package.json") as { version: string }).version
