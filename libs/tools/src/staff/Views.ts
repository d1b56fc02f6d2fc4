import type { Page } from "@countersign/model"
import { NullOrText } from "@countersign/model/shapes"
import { Schema } from "effect"

export { DelegationShape as DelegationView } from "@countersign/access"
export { Entry as EntryView } from "@countersign/model/shapes"

export const pageOf = <A>(row: Schema.Schema<A>): Schema.Schema<Page<A>> =>
  Schema.Struct({ data: Schema.Array(row), nextCursor: NullOrText })
