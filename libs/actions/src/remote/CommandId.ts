// How a caller names a claim. A command that is claimed again gets a new id, so that a report of one claim, repeated
// late, can never end the next.
import type { History } from "@countersign/ledger"
import { type Entry, NotFound } from "@countersign/model"
import { type Command, commandOf } from "../Command.js"

export const isClaim = ({ event }: Entry): boolean => event?._tag === "Started"

/** `claims` counts this one too. */
export const formatCommandId = (streamId: string, claims: number): string =>
  claims > 1 ? `${streamId}.${claims}` : streamId

export const parseCommandId = (commandId: string): Readonly<{ streamId: string; claims: number }> | undefined => {
  const [, streamId, claims = 1] = /^([0-9a-f]{32})(?:\.([1-9]\d{0,8}))?$/.exec(commandId) ?? []
  return streamId === undefined ? undefined : { streamId, claims: Number(claims) }
}

export const countClaims = ({ entries }: History): number => entries.filter(isClaim).length

/** The command as far as the nth of its claims has got, whatever became of later ones. */
export const commandAt = ({ entries, now }: History, claims: number): Command | undefined => {
  const claim = entries.filter(isClaim)[claims - 1]
  const own = entries.filter((entry) => entry === claim || (!isClaim(entry) && entry.causationActionId === claim?.id))
  return claim && commandOf({ entries: own, now })
}

export const commandNotFound = (name: string): NotFound =>
  new NotFound({ message: `There is no command ${name.slice(0, 128)} in this organization.` })
