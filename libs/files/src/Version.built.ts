// The build runs this module and keeps its value, so that an application's bundle needs no file beside it.
import { createRequire } from "node:module"

const manifest = createRequire(import.meta.url)("countersign/package.json") as { version: string }

export const packageVersion: string = manifest.version
