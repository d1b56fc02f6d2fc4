import { type ClaimAnswer, RemoteCommands } from "@countersign/actions"
import { PendingLimit } from "@countersign/approvals"
import { InvalidInput, roundedNumberIn } from "@countersign/model"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { type Duration, Effect, Option } from "effect"
import { api } from "../api/Api.js"
import { CurrentVisit } from "../Authorization.js"
import { problemOf } from "../Problems.js"
import { asCaller, type Handlers, keyOf } from "./Handler.js"
import { waitingCall, type WaitingServices } from "./Waiting.js"

/** The field of a number that has lost digits between the request's body and its payload. */
const rounded: Effect.Effect<string | undefined> = Effect.map(Effect.serviceOption(CurrentVisit), (visit) => {
  const { body } = Option.getOrThrow(visit)
  return body ? roundedNumberIn(body, "body")?.replace(/^body\./, "") : undefined
})

/** The caller would run the number that it has, and the approver would have seen another. */
const refuseRounded: Effect.Effect<void, InvalidInput> = Effect.flatMap(rounded, (field) =>
  field === undefined
    ? Effect.void
    : new InvalidInput({ field, message: `${field} has more digits than a JSON number keeps. Send it as a string.` })
)

const twoKeys = (): InvalidInput =>
  new InvalidInput({ field: "idempotencyKey", message: "idempotencyKey differs from Idempotency-Key. Send one." })

const onTheWire = (answer: ClaimAnswer) =>
  answer.state === "dry_run"
    ? Effect.map(answer.error ? problemOf(answer.error) : Effect.succeed(null), (error) => ({ ...answer, error }))
    : Effect.succeed(answer)

export const commands = (
  approvalWait: Duration.DurationInput | undefined,
  pendingApprovals: number
): Handlers<"commands", RemoteCommands | WaitingServices> =>
  HttpApiBuilder.group(api, "commands", (handlers) =>
    Effect.map(Effect.all([RemoteCommands, waitingCall(approvalWait)]), ([remote, call]) =>
      handlers
        .handle("claim", ({ headers, request, payload: { waitSeconds, ...body } }) =>
          call(request, waitSeconds, (context, approved) =>
            Effect.gen(function* () {
              const idempotencyKey = keyOf(headers) ?? body.idempotencyKey
              if (idempotencyKey !== (body.idempotencyKey ?? idempotencyKey)) return yield* twoKeys()
              yield* refuseRounded
              return yield* onTheWire(yield* remote.claim(context, { ...body, idempotencyKey, ...approved }))
            })
          ).pipe(Effect.provideService(PendingLimit, pendingApprovals))
        )
        .handle("report", ({ path, payload }) =>
          asCaller(({ context }) =>
            Effect.flatMap(rounded, (field) =>
              remote.report(context, path.id, field === undefined ? payload : { ...payload, omitted: "not_encodable" })
            )
          )
        )
        .handle("extend", ({ path, payload }) =>
          asCaller(({ context }) => remote.extend(context, path.id, payload.seconds ?? undefined))
        )
        .handle("get", ({ path }) => asCaller(({ context }) => remote.get(context, { commandId: path.id })))
        .handle("find", ({ urlParams }) => asCaller(({ context }) => remote.get(context, urlParams)))
    )
  )
