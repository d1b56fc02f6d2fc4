import { LedgerStore } from "@countersign/ledger"
import { generateKey, readSigningKeys } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { anEntry, start } from "@countersign/testing"
import { Effect, Either, Stream } from "effect"
import { outletsOf } from "./Outlets.js"
import { ProofService } from "./ProofService.js"
import { seal } from "./Sealer.js"
import { makeSigner } from "./Signer.js"
import { readLogStatus } from "./LogStatus.js"

export const key = generateKey("first")
export const keys = key.publicKey

/** A ledger, with the steps of a worker and the powers of the database's owner. */
export const openLog = async (given?: Parameters<typeof start>[1]) => {
  const harness = await start({}, given)
  const { run } = harness
  const [database, ledger, proofs] = await run(Effect.all([Database, LedgerStore, ProofService]))

  /** A worker that has just started. */
  const worker = (signingKeys = key.signingKey, publishing = {}) => {
    const outlets = Either.getOrThrow(outletsOf(publishing))
    const signer = makeSigner(database, Either.getOrThrow(readSigningKeys(signingKeys)), outlets)
    return {
      sign: Effect.zipRight(seal, signer.sign),
      publish: Effect.forEach(outlets, (outlet) => signer.publish(outlet))
    }
  }
  const append = (count: number, more = {}) =>
    run(ledger.appendMany(Array.from({ length: count }, (_, at) => anEntry({ targetId: `b${at % 7}`, ...more }))))
  const all = async () => [...(await run(Stream.runCollect(ledger.tail({}))))]

  /** Appends, seals and signs, and returns the checkpoint. */
  const grow = async (count: number, by = worker()) => {
    if (count > 0) await append(count)
    await run(by.sign)
    return run(proofs.checkpoint())
  }

  const tamper = async (...statements: Array<string>) => {
    const triggers = (how: string) =>
      ["entries", "log_tiles"].map((table) => `alter table countersign.${table} ${how} trigger all`)
    for (const statement of [...triggers("disable"), ...statements, ...triggers("enable")])
      await run(database.query(statement))
  }

  /** Changes the entries, and builds a tree that agrees with them. */
  const rewrite = async (...statements: Array<string>) => {
    await tamper(
      ...statements,
      "delete from countersign.log_tiles",
      "delete from countersign.log_edge",
      "update countersign.log set size = 0, checkpoint = null"
    )
    await run(seal)
  }

  const verify = (trust = {}) => run(proofs.verify(trust))
  const status = () => run(readLogStatus)
  const query = (text: string) => run(database.query(text))
  return { ...harness, proofs, worker, append, all, grow, tamper, rewrite, verify, status, query }
}
