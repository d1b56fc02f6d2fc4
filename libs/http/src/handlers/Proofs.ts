import { ProofService } from "@countersign/sealing"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const proofs: Handlers<"proofs", ProofService> = HttpApiBuilder.group(api, "proofs", (handlers) =>
  Effect.map(ProofService, (service) =>
    handlers
      .handle("checkpoint", () => asCaller(() => Effect.all({ checkpoint: service.checkpoint() })))
      .handle("bundle", ({ urlParams }) =>
        asCaller(({ organizationId }) => service.bundle({ ...urlParams, organizationId }))
      )
      .handle("consistency", ({ payload }) => asCaller(() => service.consistency(payload)))
  )
)
