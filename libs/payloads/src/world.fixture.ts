import { randomBytes } from "node:crypto"
import { LedgerStore, Projections } from "@countersign/ledger"
import type { BucketOptions } from "@countersign/outbound"
import { entries, start, testDatabase, user } from "@countersign/testing"
import { BackgroundWorker, type CountersignConfig } from "countersign"
import { Effect, Stream } from "effect"
import { expect } from "vitest"
import { PayloadService } from "./PayloadService.js"
import { idOf } from "./Rows.js"
import { move } from "./Transfers.js"

/** Makes a new place for contents. Postgres has no `options`, and no objects. */
export type Store = () => {
  readonly options?: BucketOptions
  readonly objects: () => Promise<ReadonlyMap<string, Buffer>>
}

export const newKey = () => randomBytes(32).toString("base64")
export const officer = user("officer", { scopes: ["action-ledger:payloads"] })
const about = (targetId: string) => ({ actionName: "note.write", targetType: "person", targetId })
export const payloadId = (entry) => idOf(entry.payloads[0])!

/** A new database and store, and a few short words for them. */
export const world = async (store: Store, config: CountersignConfig = {}) => {
  const { options: payloadBucket, objects } = store()
  const { options: database } = await testDatabase()
  const masterKey = newKey()

  const open = async (more = {}) => {
    const { run, fail } = await start(config, { ...database, payloadBucket, masterKey, ...more })
    const [ledger, service, worker] = await run(Effect.all([LedgerStore, PayloadService, BackgroundWorker]))
    const reading = (entry) => service.read(officer, { entryId: entry.id, reasonCode: "test" })
    const attach = async (person: string, attachment: object) =>
      (await run(ledger.append(note(person), { attachments: [{ payloadKind: "note", ...attachment }] }))).entry
    return {
      run,
      fail,
      ledger,
      service,
      reading,
      attach,
      worker,
      work: () => run(worker.runOnce),
      /** The contents of the entry's first payload if they are whole, and otherwise its status. */
      read: async (entry) => {
        const [{ status, contents }] = await run(reading(entry))
        return status === "found" ? contents : contents === undefined ? status : { [status]: contents }
      },
      erase: (person: string) => run(service.erase(officer, { subject: `person:${person}` })),
      redact: (entry, redact) => run(service.redact(officer, { entryId: entry.id, redact })),
      /** What has happened to the entry's first payload, but for its moves. */
      steps: async (entry) =>
        (await run(entries({ targetType: "payload", targetId: payloadId(entry) })))
          .map(({ event }) => event._tag)
          .filter((tag) => tag !== "Moved" && tag !== "Purged"),
      expectNoDrift: async () =>
        expect([...(await run(Effect.flatMap(Projections, ({ check }) => Stream.runCollect(check))))]).toEqual([])
    }
  }

  return {
    ...(await open()),
    /** Another process on the same database. */
    open,
    database,
    masterKey,
    objects,
    /** There is no such job without a bucket. */
    move: (id: string) => (payloadBucket ? move(id) : Effect.void),
    inBucket: payloadBucket !== undefined,
    expectObjects: async (count: number) => expect((await objects()).size).toBe(payloadBucket ? count : 0)
  }
}

export const note = (person: string) => ({ ...about(person), principalType: "user", principalId: "clerk" }) as const
