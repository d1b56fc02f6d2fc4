import type { Sweep, WorkerSettings } from "@countersign/jobs"
import { derivedId } from "@countersign/model"
import { Effect, Either } from "effect"
import { openApi } from "./Api.js"
import { cardRepairs, want } from "./CardStore.js"
import { laneRepair } from "./Lanes.js"
import { postingSweeps } from "./Posting.js"
import { makeRespond } from "./Presses.js"
import { credentialOf, type SlackConfig } from "./SlackConfig.js"
import { listen } from "./Socket.js"

/** What a worker does for Slack. A job only asks for a card, so that no job waits for Slack's limits. */
export const slackDuties = (
  config: SlackConfig,
  publicUrl: string
): Pick<WorkerSettings, "otherReceivers" | "otherSweeps" | "otherRepairs"> => ({
  otherReceivers: config.channels.map((channel) => ({
    id: derivedId("receiver", "slack channel", channel.id),
    routing: channel,
    open: () => Either.right((notice) => want(channel.id, notice.approval, "step" in notice ? notice.step : 0))
  })),
  otherRepairs: [laneRepair, ...cardRepairs],
  otherSweeps: Effect.gen(function* () {
    const api = yield* openApi(config, "botToken")
    const sweeps = postingSweeps(config, publicUrl, api)
    if (config.buttons !== "socket") return sweeps
    const appToken = yield* credentialOf(config, "appToken")
    const run = Effect.scoped(Effect.flatMap(makeRespond(config, api), (respond) => listen(config, appToken, respond)))
    return [...sweeps, { name: "Listening to Slack", every: "1 second", run, endless: true } satisfies Sweep]
  })
})
