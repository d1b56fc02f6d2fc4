import type { Effect } from "effect"
import type { InvalidConfig, Unavailable } from "./Errors.js"

/** Finds out what it can about a destination, and changes nothing there. Its message says how much that proves. */
export type Probe = Effect.Effect<
  { readonly status: "ok" | "warning"; readonly message: string },
  InvalidConfig | Unavailable
>
