import { join } from "node:path"
import type { SessionKey } from "../SessionState.js"

const safe = (name: string): string => name.replace(/[^A-Za-z0-9._-]/gu, "_") || "x"

/** Where a Go worker keeps this session. Different names can share a path, and then only the first may use it. */
export const sessionStatePath = (root: string, { workerSession, task }: SessionKey): string =>
  join(root, ".herd", "control", "sessions", `${safe(workerSession)}__${safe(task)}.json`)

export const issuerStorePath = (root: string): string => join(root, ".herd", "control", "issuer-seq.json")
