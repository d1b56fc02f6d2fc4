// Who may do what. The HTTP definition imports this as `@countersign/access/operations`, so it is plain data.
import { type DecisionName, decisionNames } from "@countersign/model/shapes"
import { type Scope, scopes } from "./Scopes.js"

export interface Permission {
  /** The caller needs one of these. An empty list leaves the operation to trusted callers. */
  readonly anyOf: ReadonlyArray<Scope>
  /** The principal who made the request needs nothing. */
  readonly orRequester?: true
  /** A caller who is bound to a control session may do it too, whatever the scope. */
  readonly evenIfBound?: true
  /** It concerns the whole installation, so the caller must be of the default organization. */
  readonly everyOrganization?: true
  /** The part that a trusted caller is held to as well. */
  readonly evenIfTrusted?: "scope" | "organization"
}

export interface OperationRule extends Permission {
  /** A refusal is an entry on this type of target, with the action name `action-ledger.TYPE.VERB`. */
  readonly targetType: string
  /** The field of the input that holds the target's id. Without one, the target is the caller's organization. */
  readonly targetField?: string
}

const { read, payloads, approve, record, delegate, operate, control } = scopes

const approval = { targetType: "approval", targetField: "approvalId" }
const subject = { anyOf: [operate], targetType: "subject", targetField: "subject" }
const session = { targetType: "worker_session", targetField: "workerSession" }
const installation = { anyOf: [operate], everyOrganization: true } as const
const exporter = {
  ...installation,
  evenIfTrusted: "organization",
  targetType: "exporter",
  targetField: "name"
} as const

const deciding = Object.fromEntries(
  decisionNames.map((name): [string, OperationRule] => [`approvals.${name}`, { ...approval, anyOf: [approve] }])
) as Record<`approvals.${DecisionName}`, OperationRule>

const rules = <Name extends string>(table: Record<Name, OperationRule>): Readonly<Record<Name, OperationRule>> => table

/** Operations whose owner takes the request context, and runs them through `Access.perform`. */
const owned = rules({
  ...deciding,
  // Calling the tool would open the same request, and the session restrains both alike.
  "approvals.request": { anyOf: [approve], evenIfBound: true, targetType: "approval" },
  "approvals.offer": { ...approval, anyOf: [approve] },
  "approvals.cancel": { ...approval, anyOf: [approve], orRequester: true },
  "approvals.review": { ...approval, anyOf: [approve, payloads] },
  "approvals.summaries": { anyOf: [approve, payloads], targetType: "approval" },
  "approvals.get": { ...approval, anyOf: [read], orRequester: true },
  "commands.get": { anyOf: [read], orRequester: true, targetType: "command" },
  "standing.revoke": {
    anyOf: [approve, operate],
    orRequester: true,
    targetType: "standing",
    targetField: "standingId"
  },
  "entries.record": { anyOf: [record], targetType: "entry" },
  "entries.summaries": { anyOf: [read], targetType: "entry" },
  "delegations.grant": { anyOf: [delegate], targetType: "delegation" },
  "delegations.revoke": { anyOf: [delegate, operate], targetType: "delegation", targetField: "delegationId" },
  "outcomes.resolve": { anyOf: [operate], targetType: "entry", targetField: "entryId" },
  // Contents, in either of these, need what `payloads.read` does as well.
  "reports.make": { anyOf: [read], targetType: "report" },
  "proofs.evidence": { anyOf: [read], targetType: "proof" },
  "reversals.record": { anyOf: [record], targetType: "reversal", targetField: "entryId" },
  "payloads.read": { anyOf: [payloads], evenIfTrusted: "scope", targetType: "payload", targetField: "entryId" },
  "payloads.redact": { anyOf: [operate], targetType: "payload", targetField: "entryId" },
  "payloads.erase": subject,
  "payloads.hold": subject,
  "payloads.release": subject,
  "payloads.rotateKey": { ...installation, targetType: "payload" },
  "payloads.keyFingerprints": { ...installation, targetType: "payload" },
  // A token can stand for anyone, with any scope, so no scope could bound its maker.
  "tokens.create": { anyOf: [], targetType: "token" },
  // No target field, in case it is the secret that was pasted.
  "tokens.revoke": { anyOf: [operate], targetType: "token" },
  "jobs.retry": { ...installation, targetType: "job", targetField: "jobId" },
  "exporters.pause": exporter,
  "exporters.resume": exporter,
  "exporters.retry": exporter,
  "exporters.reset": exporter,
  "sessions.open": { ...session, anyOf: [control] },
  "sessions.issue": { anyOf: [control], targetType: session.targetType },
  "sessions.correct": { ...session, anyOf: [control] },
  "sessions.rebind": { ...session, anyOf: [operate] },
  "sessions.clearBlock": { ...session, anyOf: [operate] }
})

const reading = (targetType: string): OperationRule => ({ anyOf: [read], targetType })

/** Operations whose service takes only an organization, which `AccessService.authorize` gives to those who may. */
export const reads = rules({
  "entries.list": reading("entry"),
  "entries.get": reading("entry"),
  "entries.timeline": reading("entry"),
  "entries.search": reading("entry"),
  "entries.explain": reading("entry"),
  "entries.count": reading("entry"),
  "entries.tail": reading("entry"),
  "checkpoints.use": reading("checkpoint"),
  "approvals.list": reading("approval"),
  "standing.list": reading("standing"),
  "delegations.list": reading("delegation"),
  "delegations.get": reading("delegation"),
  "reversals.get": reading("reversal"),
  "outcomes.list": reading("outcome"),
  "sessions.list": reading(session.targetType),
  "proofs.get": reading("proof"),
  "names.list": reading("name"),
  "payloads.holds": { anyOf: [operate], targetType: "subject" },
  "tokens.list": { anyOf: [operate], targetType: "token" },
  "status.get": { ...installation, targetType: "status" },
  "jobs.list": { ...installation, targetType: "job" },
  "exporters.list": { ...installation, targetType: "exporter" }
})

/** Something that staff can do to the ledger itself, as opposed to a tool of the application. */
export type Operation = keyof typeof owned | keyof typeof reads

export const operations: Readonly<Record<Operation, OperationRule>> = { ...owned, ...reads }

export const staffPrefix = "action-ledger."

export const actionNameOf = (operation: Operation): string =>
  `${staffPrefix}${operations[operation].targetType}.${operation.split(".")[1]}`
