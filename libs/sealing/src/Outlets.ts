// Where checkpoints are published, so that a copy lies beyond the database owner's reach.
import { mkdir } from "node:fs/promises"
import { dirname } from "node:path"
import { onDisk, probeFile, readShortText, replaceFile } from "@countersign/files"
import { derivedId, type InvalidConfig, DurationUpTo, type Probe, type Unavailable } from "@countersign/model"
import {
  bucket,
  type BucketOptions,
  probeBucket,
  probeWebhook,
  webhook,
  type WebhookOptions
} from "@countersign/outbound"
import { type Duration, Effect, Either, Schema } from "effect"

export interface Publishing {
  /** A path that is replaced with the latest checkpoint. */
  readonly file?: string | undefined
  /** Gets the latest as `checkpoint`, and keeps each under `checkpoints/`. */
  readonly bucket?: BucketOptions | undefined
  /** Is posted `{ "checkpoint": "..." }`, signed to Standard Webhooks. */
  readonly webhook?: WebhookOptions | undefined
  /** How often, while the log grows. The default is 10 seconds. */
  readonly every?: Duration.DurationInput | undefined
}

const Located = Schema.Struct({ url: Schema.String }, { key: Schema.String, value: Schema.Unknown })

export const PublishingShape: Schema.Schema.AnyNoContext = Schema.Struct({
  file: Schema.optional(Schema.NonEmptyString),
  bucket: Schema.optional(Located),
  webhook: Schema.optional(Located),
  every: Schema.optional(DurationUpTo("1 day"))
})

export interface Outlet {
  readonly name: "file" | "bucket" | "webhook"
  readonly publish: (note: string, size: number) => Effect.Effect<void, Unavailable>
  /** What was last published there, if it can be read back. */
  readonly latest: Effect.Effect<string | undefined, Unavailable>
  /** Puts a checkpoint where no later one replaces it, and says where that is. */
  readonly keep?: (note: string, size: number) => Effect.Effect<string, Unavailable>
}

/** It begins a sentence. */
export const nameOfPublished = ({ name }: Outlet): string => `The checkpoint that was published to the ${name}`

const lostName = (note: string, size: number): string => `lost-${size}-${derivedId(note).slice(0, 8)}`

const toFile = (path: string): Outlet => ({
  name: "file",
  publish: (note) =>
    Effect.zipRight(
      onDisk("write", path, () => mkdir(dirname(path), { recursive: true })),
      replaceFile(path, note, 0o644)
    ),
  latest: onDisk("read", path, () => readShortText(path)),
  keep: (note, size) => {
    const copy = `${path}.${lostName(note, size)}`
    return Effect.as(replaceFile(copy, note, 0o644), copy)
  }
})

const toBucket = (options: BucketOptions): Either.Either<Outlet, InvalidConfig> =>
  Either.map(bucket(options), ({ put, get }) => ({
    name: "bucket",
    keep: (note, size) => Effect.as(put(lostName(note, size), note, "text/plain; charset=utf-8"), lostName(note, size)),
    publish: (note, size) =>
      Effect.forEach(
        [`checkpoints/${String(size).padStart(16, "0")}`, "checkpoint"],
        (key) => put(key, note, "text/plain; charset=utf-8"),
        { discard: true }
      ),
    latest: Effect.map(get("checkpoint"), (bytes) => bytes?.toString())
  }))

const toWebhook = (options: WebhookOptions): Either.Either<Outlet, InvalidConfig> =>
  Either.map(webhook(options), (post) => ({
    name: "webhook",
    publish: (checkpoint) => post(`msg_${derivedId(checkpoint)}`, JSON.stringify({ checkpoint })),
    latest: Effect.succeed(undefined)
  }))

export const outletsOf = ({ file, bucket, webhook }: Publishing): Either.Either<ReadonlyArray<Outlet>, InvalidConfig> =>
  Either.all([
    ...(file === undefined ? [] : [Either.right(toFile(file))]),
    ...(bucket === undefined ? [] : [toBucket(bucket)]),
    ...(webhook === undefined ? [] : [toWebhook(webhook)])
  ])

export const probeOutlets = ({
  file,
  bucket,
  webhook
}: Publishing): ReadonlyArray<readonly [Outlet["name"], Probe]> => [
  ...(file === undefined ? [] : [["file", probeFile(file)] as const]),
  ...(bucket === undefined ? [] : [["bucket", probeBucket(bucket, { reads: true })] as const]),
  ...(webhook === undefined ? [] : [["webhook", probeWebhook(webhook)] as const])
]
