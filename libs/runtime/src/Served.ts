import { Gate } from "@countersign/actions"
import { PendingLimit } from "@countersign/approvals"
import { InvalidConfig } from "@countersign/model"
import {
  combineSources,
  gateSource,
  ServedTools,
  type StaffServices,
  staffTools,
  type ToolSource
} from "@countersign/tools"
import { Effect, Layer } from "effect"
import { serveDefaults } from "./ServeConfig.js"

export interface ServedOptions {
  /** Served after the configuration's tools and the staff tools, whose names they cannot take. */
  readonly extra?: ReadonlyArray<ToolSource> | undefined
  /** How many requests one principal may have waiting. The default is 100. */
  readonly pendingApprovals?: number | undefined
}

/** The configuration's tools, the staff tools and any others, as one source. */
export const servedToolsLayer = ({
  extra = [],
  pendingApprovals = serveDefaults.pendingApprovals
}: ServedOptions = {}): Layer.Layer<ServedTools, InvalidConfig, Gate | StaffServices> =>
  Layer.effect(
    ServedTools,
    Effect.gen(function* () {
      const gate = yield* Gate
      const staff = yield* staffTools
      const taken = yield* Effect.filter(gate.graph.keys(), (name) => Effect.map(staff.find(name), Boolean))
      if (taken.length > 0) {
        const message = taken.map((name) => `Tool ${name}: a staff tool has this name. Rename yours.`).join("\n")
        return yield* new InvalidConfig({ message })
      }
      const all = combineSources(gateSource(gate), staff, ...extra)
      return { ...all, call: (...call) => Effect.provideService(all.call(...call), PendingLimit, pendingApprovals) }
    })
  )
