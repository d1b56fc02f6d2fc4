// Makes a new folder of stored data. It is run once for each release that changes a format, as CONTRIBUTING.md says.
import { execFileSync } from "node:child_process"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { generateKey } from "@countersign/proof"
import { findPostgres, startPostgres } from "@countersign/testing/postgres"
import { migrate } from "countersign/promises"
import { agent, correct, note, open, owner, secret, session } from "./program.fixture.js"
import { storeSecond } from "./second.fixture.js"

const folder = process.argv[2]
mkdirSync(folder)
const bin = findPostgres()
const server = await startPostgres(bin)
process.once("exit", server.stop)
process.env.COUNTERSIGN_ENVELOPE_SECRET = secret
await migrate({ databaseUrl: server.url })
const { signingKey, publicKey } = generateKey("stored")
const { ledger, call, keyed } = await open(server.url, folder, { signingKey })

await keyed()
await call("place")
const { entryId } = await call("ship")
const { approvalId } = await call("refund").catch((error) => error)
await ledger.approvals.approve(owner, { approvalId, confirmed: true })
await call("refund")
await ledger.reversals.record({ ...owner, scopes: ["action-ledger:operate"] }, { entryId, outcome: "full" })
await ledger.delegations.grant(owner, { to: { type: "agent", id: agent.agentId }, scopes: ["orders"] })
await ledger.tokens.create(owner, { principal: { type: "agent", id: agent.agentId } })
await ledger.envelopes.openSession(owner, { ...session, secrets: secret, leaseGeneration: 1 })
await ledger.append(note, { attachments: [{ payloadKind: "text", contents: "gone", subjects: ["person:1"] }] })
await ledger.payloads.erase(owner, { subject: "person:1" })
await ledger.payloads.hold(owner, { subject: "person:2", reason: "A dispute" })
await storeSecond(server.url)
// Enough to fill a tile of the tree.
await ledger.appendMany(Array(120).fill(note))
await ledger.worker.runOnce()
await correct(folder)

const bundle = await ledger.proofs.bundle({ approvalId })
await ledger.close()
writeFileSync(join(folder, "evidence.json"), JSON.stringify({ publicKey, bundle }))
// The job queue's schema is graphile-worker's own, which migrates it.
const dump = ["--format=custom", "--no-owner", "--schema=countersign", "--file", join(folder, "database.dump")]
execFileSync(join(bin, "pg_dump"), [...dump, server.url])
