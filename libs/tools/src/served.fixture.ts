import { createRefunds, start } from "@countersign/testing"
import { Effect } from "effect"
import { type ServedOptions, servedToolsLayer } from "@countersign/runtime"
import { ServedTools } from "./ToolSource.js"

export const serve = async (tools, options?: ServedOptions) => {
  const harness = await start({ tools })
  await harness.run(createRefunds)
  return { ...harness, source: await harness.run(Effect.provide(ServedTools, servedToolsLayer(options))) }
}
