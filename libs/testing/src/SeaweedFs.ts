import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { AwsClient } from "aws4fetch"
import { freePort } from "./Postgres.js"

export const s3Credentials = { accessKeyId: "test", secretAccessKey: "only-for-tests" } as const

export const s3Client: AwsClient = new AwsClient({ ...s3Credentials, service: "s3", region: "us-east-1", retries: 0 })

/** A throwaway S3 server, with every port on loopback and no telemetry. */
export const startSeaweedFs = async (): Promise<{ readonly url: string; readonly stop: () => Promise<void> }> => {
  const program = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "weed"))
    .find(existsSync)
  if (program === undefined) throw new Error("SeaweedFS is not installed: put its program, weed, on the PATH.")
  const cwd = mkdtempSync(join(tmpdir(), "countersign-s3-"))
  const credentials = [{ accessKey: s3Credentials.accessKeyId, secretKey: s3Credentials.secretAccessKey }]
  const identities = [{ name: "test", credentials, actions: ["Admin", "Read", "Write", "List"] }]
  writeFileSync(join(cwd, "s3.json"), JSON.stringify({ identities }))
  const names = ["s3", "master", "volume", "filer"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`])
  const ports = await Promise.all(names.map(freePort))
  const flags = [
    ...names.map((name, at) => `${name}=${ports[at]}`),
    ...["dir=.", "ip=127.0.0.1", "ip.bind=127.0.0.1", "master.telemetry=false", "master.peers=none"],
    ...["master.volumeSizeLimitMB=64", "volume.max=200", "volume.minFreeSpace=0", `filer.localSocket=${cwd}/filer`],
    ...["s3", "s3.config=s3.json", "s3.port.iceberg=0", `s3.localSocket=${cwd}/s3`]
  ]
  const child = spawn(program, ["server", ...flags.map((flag) => `-${flag}`)], { cwd, stdio: "ignore" })
  const exited = once(child, "exit")
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL")
    await exited
    rmSync(cwd, { recursive: true })
  }

  // It listens before a volume can take a write.
  const url = `http://127.0.0.1:${ports[0]}`
  for (const giveUpAt = Date.now() + 90_000; Date.now() < giveUpAt && child.exitCode === null; await setTimeout(200)) {
    await s3Client.fetch(`${url}/probe`, { method: "PUT" }).catch(() => undefined)
    const written = await s3Client.fetch(`${url}/probe/object`, { method: "PUT", body: "x" }).catch(() => undefined)
    if (written?.ok) return { url, stop }
  }
  await stop()
  throw new Error("SeaweedFS did not start.")
}
