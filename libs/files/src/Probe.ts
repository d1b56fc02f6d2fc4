import { constants } from "node:fs"
import { access, stat } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { type Probe, Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { onDisk, unlessMissing } from "./WholeFile.js"

const nearestFolder = async (path: string): Promise<string> =>
  (await stat(dirname(path)).catch(unlessMissing)) ? dirname(path) : nearestFolder(dirname(path))

/** Whether this user could write a file at `path`, and make the folders that lead to it. */
export const probeFile = (path: string): Probe =>
  onDisk("write", path, async () => {
    const found = await stat(path).catch(unlessMissing)
    if (found?.isDirectory()) throw new Error("it is a folder")
    if (found) await access(path, constants.W_OK)
    await access(await nearestFolder(resolve(path)), constants.W_OK | constants.X_OK)
  }).pipe(
    Effect.mapBoth({
      onSuccess: () => ({ status: "ok" as const, message: `This user may write ${path}.` }),
      onFailure: ({ reason, message }) =>
        new Unavailable({ reason, message: `${message}. Choose a path that the worker's user may write.` })
    })
  )
