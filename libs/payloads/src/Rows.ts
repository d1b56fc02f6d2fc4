import { isUuid, type PayloadReference } from "@countersign/model"
import { type Bind, enqueue, type RowsQuery, selectList, snakeCase, type Write } from "@countersign/sql"

export const prefix = "countersign:payload/"

/** Undefined for a reference into a store of the caller's own. */
export const idOf = ({ storageRef }: Pick<PayloadReference, "storageRef">): string | undefined => {
  const id = storageRef.slice(prefix.length)
  return storageRef.startsWith(prefix) && isUuid(id) ? id.toLowerCase() : undefined
}

export interface Row {
  readonly id: string
  readonly organizationId: string
  readonly subjects: ReadonlyArray<string>
  readonly retentionPolicy: string | null
  readonly masterKeyId: string | null
  readonly dataKey: Buffer | null
  readonly contents: Buffer | null
  readonly object: string | null
  readonly source: NonNullable<PayloadReference["source"]> | null
}

const types: Readonly<Record<keyof Row, string>> = {
  id: "uuid",
  organizationId: "text",
  subjects: "text[]",
  retentionPolicy: "text",
  masterKeyId: "text",
  dataKey: "bytea",
  contents: "bytea",
  object: "text",
  source: "jsonb"
}

export const rowColumns: string = selectList("p", Object.keys(types))

/** The same as the predicate of the index on subjects. */
export const anythingLeft =
  "(p.data_key is not null or p.source is not null or p.contents is not null or p.object is not null)"

const assignments = (bind: Bind, fields: Partial<Row>): ReadonlyArray<readonly [column: string, value: string]> =>
  Object.entries(fields).map(([name, value]) => [snakeCase(name), `${bind(value)}::${types[name as keyof Row]}`])

const allColumns = Object.keys(types).map(snakeCase).join(", ")

const insertRows: RowsQuery = {
  name: "payloads",
  text: (rows, when) => `insert into countersign.payloads (${allColumns})
    select ${allColumns} from jsonb_populate_recordset(null::countersign.payloads, ${rows}) where ${when} returning 1`
}

/** Larger contents travel alone and in binary, which is half the size. */
const joinableBytes = 16 * 1024

export const insertRow = (fields: Partial<Row>): Write => {
  if ((fields.contents?.length ?? 0) <= joinableBytes) {
    const row: Record<string, unknown> = {}
    for (const [name, value] of Object.entries(fields)) {
      row[snakeCase(name)] = Buffer.isBuffer(value) ? `\\x${value.toString("hex")}` : value
    }
    return { query: insertRows, row }
  }
  return (bind, when) => {
    const pairs = assignments(bind, fields)
    return `insert into countersign.payloads (${pairs.map(([column]) => column).join(", ")})
      select ${pairs.map(([, value]) => value).join(", ")} where ${when} returning 1`
  }
}

export const updateRow =
  (id: string, fields: Partial<Row>): Write =>
  (bind, when) =>
    `update countersign.payloads set ${assignments(bind, fields)
      .map((pair) => pair.join(" = "))
      .join(", ")} where id = ${bind(id)} and ${when} returning 1`

/** For a subject that did not exist when the payload was staged. */
export const addSubject =
  (reference: PayloadReference, subject: string): Write =>
  (bind, when) =>
    `update countersign.payloads set subjects = subjects || ${bind(subject)}::text
     where id = ${bind(idOf(reference))} and ${when} returning 1`

export const tasks = { hydrate: "hydrate_payload", move: "move_payload", purge: "purge_payload" } as const

/** `about` are for an operator, who has to find what a failing job belongs to. */
export const later = (task: keyof typeof tasks, payloadId: string, about?: Readonly<Record<string, string>>): Write =>
  enqueue({ task: tasks[task], ids: { payloadId, ...about } })
