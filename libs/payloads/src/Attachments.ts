import { Attachments } from "@countersign/ledger"
import { snapshotJson } from "@countersign/model"
import { Effect, Either, Layer } from "effect"
import { subjectOf } from "./CommandPayloads.js"
import { Payloads } from "./Payloads.js"

export const attachmentsLayer: Layer.Layer<Attachments, never, Payloads> = Layer.effect(
  Attachments,
  Effect.map(Payloads, (payloads) => ({
    stage: ({ id, organizationId, targetType, targetId }, attachment) => {
      const description = {
        organizationId,
        payloadKind: attachment.payloadKind,
        schemaTag: attachment.schemaTag ?? null,
        retentionPolicy: attachment.retentionPolicy ?? "default",
        subjects: [...new Set([subjectOf(targetType, targetId), ...(attachment.subjects ?? [])])]
      }
      return attachment.source
        ? Either.right(payloads.declare(description, attachment.source, id))
        : Either.map(snapshotJson(attachment.contents, { name: "contents" }), (json) =>
            payloads.stage(description, json)
          )
    }
  }))
)
