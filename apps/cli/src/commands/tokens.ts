import { type Token, TokenQuery, TokenService } from "@countersign/access"
import { Identifier } from "@countersign/model"
import { Effect, Struct } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { WrongUsage } from "../Failure.js"
import { durationFlag, filterFlags, flag, pageFlags, principalFlag, required, scopesFlag } from "../Flags.js"
import { paged } from "../Layout.js"
import { operatorContext } from "../Operator.js"
import { argument } from "../Parameters.js"

const create = ledgerCommand({
  name: "create",
  summary: "Make a token, and print it this once.",
  parameters: {
    principal: required(principalFlag("for", "Whom it stands for. Required.")),
    name: flag("name", "TEXT", "What to know it by.", Identifier),
    actorType: flag("actor-type", "NAME", "staff, for the ledger's own tools and routes.", Identifier),
    scopes: scopesFlag("None by default, or all of its delegation's."),
    lifetime: durationFlag("lifetime", "Such as 12h or 90d. The default is 30d."),
    delegationId: flag("delegation-id", "ID", "Act under this delegation.", Identifier),
    workerSession: flag("worker", "ID", "With --task, bind it to a control session.", Identifier),
    task: flag("task", "ID", "The task of that session.", Identifier)
  },
  details: "Only the token goes to stdout, so that a script can capture it.",
  run: ({ workerSession, task, ...input }, common) =>
    Effect.gen(function* () {
      const envelopeSession = workerSession && task ? { workerSession, task } : undefined
      if (!envelopeSession && (workerSession || task)) {
        return yield* new WrongUsage({ message: "--worker and --task go together." })
      }
      const token = yield* (yield* TokenService).create(yield* operatorContext(common), { ...input, envelopeSession })
      const note = `Token ${token.id} expires at ${token.expiresAt}. It cannot be shown again.`
      return { json: token, text: token.secret, note }
    })
})

const list = ledgerCommand({
  name: "list",
  summary: "List tokens, newest first.",
  parameters: { ...pageFlags, ...filterFlags(Struct.pick(TokenQuery.fields, "principalType", "principalId")) },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(TokenService, (service) => service.list({ ...query, organizationId })),
      paged<Token>("tokens", {
        ID: ({ id }) => id,
        NAME: ({ name }) => name ?? "",
        STATUS: ({ status }) => status,
        PRINCIPAL: ({ principalType, principalId }) => `${principalType}:${principalId}`,
        "ACTOR TYPE": ({ actorType }) => actorType ?? "",
        EXPIRES: ({ expiresAt }) => expiresAt,
        SCOPES: ({ scopes }) => scopes?.join(",") ?? "(its delegation's)"
      })
    )
})

const revoke = ledgerCommand({
  name: "revoke",
  summary: "Stop a token from its next request on.",
  parameters: { tokenId: argument("ID", "The id of the token, which starts with tok_.") },
  run: (input, common) =>
    Effect.gen(function* () {
      const token = yield* (yield* TokenService).revoke(yield* operatorContext(common), input)
      return { json: token, text: `Revoked ${token.id}.` }
    })
})

export const tokens: Group = {
  name: "tokens",
  summary: "Give callers access over HTTP and MCP.",
  commands: [create, list, revoke]
}
