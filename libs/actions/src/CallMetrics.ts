import { failureLabel, timed } from "@countersign/model"
import { Exit } from "effect"
import type { Graph } from "./Graph.js"
import type { Tool } from "./Tool.js"

export const timeCall: ReturnType<typeof timed> = timed("countersign.gate.duration", "One call through the gate.")

/** A name that is not in the graph is a caller's text, and there is no end to those. */
export const labelsOf =
  (graph: Graph, wanted: Tool | string) =>
  (exit: Exit.Exit<{ readonly replayed: boolean }, { readonly code: string }>): Record<"tool" | "outcome", string> => ({
    tool: graph.get(typeof wanted === "string" ? wanted : wanted?.name)?.tool.name ?? "(unknown)",
    outcome: Exit.match(exit, {
      onSuccess: ({ replayed }) => (replayed ? "replayed" : "succeeded"),
      onFailure: failureLabel
    })
  })
