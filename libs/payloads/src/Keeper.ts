import { Identifier, InvalidInput, type Json, type SelectedAction } from "@countersign/model"
import { Either, Schema } from "effect"
import { mask, scrub } from "./Masking.js"
import type { PayloadsService, Staged } from "./Payloads.js"

const secretMark = "[secret]"

/** Stages one of a command's payloads. `masked` says that a secret was left out of it. */
export type Keep = (
  payloadKind: "command_input" | "command_result" | "target_state" | "error",
  json: string
) => Staged & { readonly masked: boolean }

export interface Command {
  readonly organizationId: string
  readonly action: SelectedAction
  /** Absent when the call failed before these were known. */
  readonly target?: { readonly targetType: string; readonly targetId: string } | undefined
  readonly input?: string | undefined
}

const isIdentifier = Schema.is(Identifier)

export const subjectOf = (type: string, id: string | number): string => `${type}:${id}`

const mostSubjects = 32

const subjectsOf = ({ action, target, input = "null" }: Command): ReadonlyArray<string> => {
  const declared = Object.entries(action.subjects)
  const fields = Object(declared.length > 0 ? JSON.parse(input) : null) as Readonly<Record<string, unknown>>
  const named = declared.flatMap(([field, type]) =>
    [fields[field]].flat().flatMap((id) => (isIdentifier(id) || typeof id === "number" ? subjectOf(type, id) : []))
  )
  return [...new Set([...(target ? [subjectOf(target.targetType, target.targetId)] : []), ...named])]
}

/** All that is kept of one command has the same subjects and retention policy, and none of its secrets. */
export const keeperFor = (payloads: Pick<PayloadsService, "stage">, command: Command): Keep => {
  const { organizationId, action, input = "null" } = command
  const withoutSecrets = (json: string): ReturnType<typeof mask> =>
    mask(JSON.parse(json) as Json, action.secretFields, secretMark)

  const clean = (payloadKind: Parameters<Keep>[0], json: string): Json => {
    const value = payloadKind === "error" ? (JSON.parse(json) as Json) : withoutSecrets(json).value
    // Not in what an approver is shown: a requester could hide any of it by also sending it as a secret.
    const mayQuote = payloadKind === "error" || payloadKind === "command_result"
    return mayQuote ? scrub(value, withoutSecrets(input).removed, secretMark) : value
  }

  return (payloadKind, given) => {
    const json = action.secretFields.length === 0 ? given : JSON.stringify(clean(payloadKind, given))
    const description = {
      organizationId,
      payloadKind,
      schemaTag: `${action.name}@${action.version}`,
      retentionPolicy: action.retention,
      subjects: subjectsOf(command)
    }
    return { ...payloads.stage(description, json), masked: json !== given }
  }
}

/** An entry has room for only so many subjects, and one that was left out could not be erased. */
export const checkedKeeperFor = (
  payloads: Pick<PayloadsService, "stage">,
  command: Command
): Either.Either<Keep, InvalidInput> =>
  subjectsOf(command).length > mostSubjects
    ? Either.left(
        new InvalidInput({
          field: "input",
          message: `input names more than the limit of ${mostSubjects} data subjects.`
        })
      )
    : Either.right(keeperFor(payloads, command))
