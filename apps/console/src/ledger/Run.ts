// How far the command of a claim has got.
import type { UseQueryResult } from "@tanstack/preact-query"
import { pace, useAnswer } from "../api/Queries.js"
import type { Answer, Entry } from "../api/Types.js"
import type { Tone } from "../ui/Badges.js"
import type { IconName } from "../ui/Icon.js"

type Explanation = Answer<"entries.explain">
type State = NonNullable<Explanation["outcome"]>["state"]

interface Telling {
  readonly label: string
  readonly sentence: string
  readonly tone: Tone
  readonly icon: IconName
}

export const runs: Readonly<Record<State, Telling>> = {
  claimed: { label: "Running", sentence: "The command is running.", tone: "waiting", icon: "pulse" },
  succeeded: { label: "Succeeded", sentence: "The command ran and succeeded.", tone: "good", icon: "check" },
  failed: { label: "Failed", sentence: "The command ran and failed.", tone: "bad", icon: "alert" },
  no_effect: {
    label: "No effect",
    sentence: "The command was tried, and left no effect.",
    tone: "plain",
    icon: "info"
  },
  unreported: {
    label: "Not reported",
    sentence: "The command was let through, and its caller has not reported how it ended.",
    tone: "plain",
    icon: "info"
  },
  unknown: {
    label: "Outcome unknown",
    sentence: "The command was started, and whether it took effect is not known.",
    tone: "bad",
    icon: "alert"
  }
}

/** It is refreshed, since a story goes on: most often while its command runs. */
export const useExplanation = (id: string): UseQueryResult<Explanation> =>
  useAnswer(
    "entries.explain",
    { path: { id } },
    { every: (data) => !!data && (data.outcome?.state === "claimed" ? pace.live : pace.calm) }
  )

/** The id that a command's tool is given, and may have passed on to the other system. Undefined for other entries. */
export const commandIdOf = ({ stream }: Entry): string | undefined => /^command\/(.+)/.exec(stream ?? "")?.[1]
