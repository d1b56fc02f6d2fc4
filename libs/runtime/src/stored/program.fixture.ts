// A program written against the first release. Later releases must run it as it is, on what it stored then.
import { join } from "node:path"
import { EnvelopeIssuer, EnvelopeSession, fileStores } from "countersign/envelope"
import { defineTool, executeAdmittedCreatedTargetCommand, jsonLinesFile, openLedger } from "countersign/promises"
import { Effect, Schema } from "effect"

export const agent = { callerType: "agent", agentId: "concierge" } as const
export const owner = { userId: "owner", scopes: ["orders", "action-ledger:payloads"] }
export const session = { workerSession: "worker-1", task: "task-1" }
export const secret = "a secret that is only for this test"
export const note = {
  actionName: "note.add",
  principalType: "user",
  principalId: "owner",
  targetType: "note",
  targetId: "é😀"
} as const

export const open = async (databaseUrl: string, folder: string, more = {}) => {
  const ran: Array<string> = []
  const input = Schema.standardSchemaV1(Schema.Struct({ id: Schema.String, cents: Schema.Int }))
  const tool = (name: string, action: object, handler = async ({ id }, _) => ({ did: id })) =>
    defineTool({
      name,
      description: name,
      input,
      action: { name: `order.${name}`, targetType: "order", ...action },
      handler: (given, context) => handler(given, context)
    })
  const doing = async ({ id }) => (ran.push(id), { did: id })
  const tools = [
    tool("ship", { commandTargetField: "id" }, doing),
    tool("refund", { commandTargetField: "id", effect: "database", approval: "required" }, doing),
    tool("place", { createdTarget: {} }, (given, { admitted }) =>
      executeAdmittedCreatedTargetCommand(
        { admitted },
        {
          create: async () => ({ value: await doing(given), targetId: given.id }),
          replay: async (_, { reference }) => ({ did: reference.id })
        }
      )
    )
  ]
  const exporters = [{ name: "file", sink: jsonLinesFile(join(folder, "exported.jsonl")) }]
  const masterKey = Buffer.from("a master key only for this test.").toString("base64")
  const ledger = await openLedger({ databaseUrl, masterKey, config: { tools, exporters }, ...more })
  const call = (name: string) => ledger.call(agent, name, { id: name, cents: 100 }, { idempotencyKey: name })
  const keyed = () =>
    ledger.append(
      { ...note, idempotencyKey: "note" },
      { attachments: [{ payloadKind: "text", contents: { kept: true } }] }
    )
  return { ledger, ran, call, keyed }
}

/** Issues a correction through the state files, and applies it. */
export const correct = (folder: string) =>
  Effect.gen(function* () {
    const issuer = yield* EnvelopeIssuer.make({ secret, role: "coordinator", session: "desk" })
    const worker = yield* EnvelopeSession.make({ secrets: secret, ...session, leaseGeneration: 1 })
    const envelope = yield* issuer.issue({
      targetWorkerSession: session.workerSession,
      targetTask: session.task,
      leaseGeneration: 1,
      body: "Keep to billing.",
      scope: { packageAllowlist: ["billing"], exclusive: true }
    })
    return { sequence: envelope.sequence, status: (yield* worker.receive(envelope)).status }
  }).pipe(Effect.provide(fileStores(folder)), Effect.runPromise)
