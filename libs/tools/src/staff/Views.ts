import { DelegationStatus, Link } from "@countersign/access"
import type { Page } from "@countersign/model"
import { NullOrText } from "@countersign/model/shapes"
import { Schema } from "effect"

export { Entry as EntryView } from "@countersign/model/shapes"

export const DelegationView = Schema.Struct({ ...Link.fields, status: DelegationStatus })

export const pageOf = <A>(row: Schema.Schema<A>): Schema.Schema<Page<A>> =>
  Schema.Struct({ data: Schema.Array(row), nextCursor: NullOrText })
