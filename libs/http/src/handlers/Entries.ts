import { Provenance } from "@countersign/actions"
import { type Appended, Callers, Journal, LedgerStore } from "@countersign/ledger"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { entryFor } from "../Recording.js"
import { asCaller, type Handlers, keyOf } from "./Handler.js"

export const entries: Handlers<"entries", LedgerStore | Provenance | Callers | Journal> = HttpApiBuilder.group(
  api,
  "entries",
  (handlers) =>
    Effect.map(Effect.all([LedgerStore, Provenance, Callers, Journal]), ([ledger, provenance, callers, journal]) =>
      handlers
        .handle("record", ({ payload, headers }) =>
          asCaller(({ context }) =>
            callers.admit(context).pipe(
              Effect.flatMap((caller) => entryFor(caller, payload, keyOf(headers))),
              Effect.flatMap((entry) => journal.append({ entries: [entry], writes: [] })),
              Effect.catchTag("VersionConflict", Effect.die),
              Effect.map(([appended]) => appended as Appended)
            )
          )
        )
        .handle("list", ({ urlParams }) =>
          asCaller(({ organizationId }) => ledger.list({ ...urlParams, organizationId }))
        )
        .handle("get", ({ path }) => asCaller(({ organizationId }) => ledger.get(path.id, { organizationId })))
        .handle("explain", ({ path }) =>
          asCaller(({ organizationId }) => provenance.explain(path.id, { organizationId }))
        )
        .handle("timeline", ({ urlParams }) =>
          asCaller(({ organizationId }) => ledger.timeline({ ...urlParams, organizationId }))
        )
    )
)
