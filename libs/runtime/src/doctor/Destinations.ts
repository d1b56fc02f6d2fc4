import { probeOf } from "@countersign/export"
import { probeNotification } from "@countersign/jobs"
import { probeBucket } from "@countersign/outbound"
import { payloadBucketOf } from "@countersign/payloads"
import { probeOutlets } from "@countersign/sealing"
import { Effect } from "effect"
import type { CountersignConfig } from "../Config.js"
import { skipped, type Verdict } from "./Finding.js"

export type Named = readonly [name: string, check: Effect.Effect<Verdict, unknown>]

const ownCode = Effect.succeed(skipped("It is your own function, which only a delivery could try."))

/** A probe for each place that the configuration or the environment sends something to. */
export const destinationsOf = (config: CountersignConfig): ReadonlyArray<Named> => {
  const { exporters = [], notifications = [], publishCheckpoints = {} } = config
  const payloads = payloadBucketOf(config)
  return [
    ...exporters.map(({ name, sink }): Named => [`sink ${name}`, probeOf(sink) ?? ownCode]),
    ...(payloads ? [["payload bucket", probeBucket(payloads, { reads: true })] as const] : []),
    ...probeOutlets(publishCheckpoints).map(([name, probe]): Named => [`checkpoint ${name}`, probe]),
    ...notifications.map((each, at): Named => [`notifications[${at}]`, probeNotification(each)])
  ]
}
