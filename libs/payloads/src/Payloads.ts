import { randomBytes } from "node:crypto"
import { isUuid, newId, type PayloadReference, sha256, type Unavailable } from "@countersign/model"
import { Database, type Write } from "@countersign/sql"
import { Effect } from "effect"

const prefix = "countersign:payload/"

export interface Contents {
  readonly organizationId: string
  readonly payloadKind: "command_input" | "command_result" | "target_state" | "error" | "envelope"
  readonly schemaTag: string
  /** JSON text, within the payload limit. */
  readonly json: string
}

export interface Staged {
  /** Goes into the entry. */
  readonly reference: PayloadReference
  /** Goes into the entry's statement. */
  readonly write: Write
}

const hashOf = (salt: Buffer, contents: Buffer): string => sha256(Buffer.concat([salt, contents]))

export const stage = ({ organizationId, payloadKind, schemaTag, json }: Contents): Staged => {
  const id = newId()
  const salt = randomBytes(16)
  const contents = Buffer.from(json)
  return {
    reference: { payloadKind, storageRef: prefix + id, schemaTag, hash: hashOf(salt, contents) },
    write: (bind, when) =>
      `insert into countersign.payloads (id, organization_id, salt, contents)
       select ${bind(id)}::uuid, ${bind(organizationId)}::text, ${bind(salt)}::bytea, ${bind(contents)}::bytea
       where ${when} returning 1`
  }
}

export type Retained = Readonly<{ _tag: "Found"; value: unknown } | { _tag: "Missing" } | { _tag: "Altered" }>

export class Payloads extends Effect.Service<Payloads>()("countersign/Payloads", {
  effect: Effect.gen(function* () {
    const database = yield* Database

    /** Contents are returned only if they match the hash in the entry, which cannot be changed. */
    const read = (organizationId: string, reference: PayloadReference): Effect.Effect<Retained, Unavailable> =>
      Effect.gen(function* () {
        const id = reference.storageRef.slice(prefix.length)
        // A recorded entry may refer to a store of the caller's own. Its reference must not fail the transaction.
        if (!reference.storageRef.startsWith(prefix) || !isUuid(id)) return { _tag: "Missing" }
        const [row] = yield* database.prepared<{ salt: Buffer; contents: Buffer }>(
          "select salt, contents from countersign.payloads where id = $1 and organization_id = $2",
          [id, organizationId]
        )
        if (row === undefined) return { _tag: "Missing" }
        if (hashOf(row.salt, row.contents) !== reference.hash) return { _tag: "Altered" }
        return { _tag: "Found", value: JSON.parse(row.contents.toString()) }
      })

    return { read }
  })
}) {}
