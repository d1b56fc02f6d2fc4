import { advance, type Change, type Loaded, type Projection } from "@countersign/ledger"
import type { Actor, DraftFields } from "@countersign/model"
import { Schema } from "effect"

/** `request`: someone named this payload. `subject`: all of a subject's were erased. */
const cause = { cause: Schema.Literal("request", "subject", "retention"), reason: Schema.NullOr(Schema.String) }

const Event = Schema.Union(
  Schema.TaggedStruct("Hydrated", { hash: Schema.String }),
  Schema.TaggedStruct("Moved", {}),
  Schema.TaggedStruct("Redacted", { ...cause, fields: Schema.Array(Schema.String), hash: Schema.String }),
  /** Both destroy the data key. A tombstone also removes the ciphertext. */
  Schema.TaggedStruct("Shredded", cause),
  Schema.TaggedStruct("Tombstoned", cause),
  /** An object that a redaction or a tombstone left over has been removed from the bucket. */
  Schema.TaggedStruct("Purged", {})
)
export type Event = typeof Event.Type
export type Cause = Pick<Extract<Event, { _tag: "Shredded" }>, "cause" | "reason">

export interface PayloadState {
  readonly organizationId: string
  readonly status: "kept" | "redacted" | "shredded" | "tombstoned"
  /** What the contents must hash to, where that is not what their entry says. */
  readonly hash: string | null
}

export const payloadStates: Projection<PayloadState, Event> = {
  kind: "payload",
  table: "payload_states",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (before, event, { organizationId }) => {
    const state = before ?? { organizationId, status: "kept", hash: null }
    switch (event._tag) {
      case "Hydrated":
        return { ...state, hash: event.hash }
      case "Redacted":
        return { ...state, status: "redacted", hash: event.hash }
      case "Shredded":
        return { ...state, status: "shredded" }
      case "Tombstoned":
        return { ...state, status: "tombstoned" }
      case "Moved":
      case "Purged":
        return state
    }
  },
  toRow: (state) => state
}

export const isErased = (state: PayloadState | undefined): boolean =>
  state?.status === "shredded" || state?.status === "tombstoned"

export type Author = Pick<Actor, "principalType" | "principalId" | "organizationId"> & Partial<DraftFields>

/** Every change to a payload rides in the statement of one of these, so the stream's version is its lock. */
export const step = (loaded: Loaded<PayloadState>, author: Author, event: Event): Change =>
  advance(payloadStates, loaded, [
    {
      ...author,
      actionName: `countersign.payload.${event._tag.toLowerCase()}`,
      actionKind: event._tag === "Hydrated" || event._tag === "Moved" ? "update" : "delete",
      targetType: "payload",
      targetId: loaded.id,
      summary: `Payload ${event._tag.toLowerCase()}`,
      event
    }
  ])
