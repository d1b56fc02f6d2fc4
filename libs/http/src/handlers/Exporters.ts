import { ExporterService } from "@countersign/export"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const exporters: Handlers<"exporters", ExporterService> = HttpApiBuilder.group(api, "exporters", (handlers) =>
  Effect.map(ExporterService, (service) =>
    handlers
      .handle("list", () => asCaller(() => Effect.all({ data: service.list() })))
      .handle("pause", ({ path, payload }) =>
        asCaller(({ context }) => service.pause(context, { ...payload, ...path }))
      )
      .handle("retry", ({ path, payload }) =>
        asCaller(({ context }) => service.retry(context, { ...payload, ...path }))
      )
      .handle("resume", ({ path, payload }) =>
        asCaller(({ context }) => service.resume(context, { ...payload, ...path }))
      )
  )
)
