import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Countersign } from "@countersign/runtime"
import { Effect } from "effect"
import pg from "pg"
import type { TestProject } from "vitest/node"
import { findPostgres, startPostgres } from "./Postgres.js"

declare module "vitest" {
  interface ProvidedContext {
    /** Null when no Postgres is installed. */
    serverUrl: string | null
    scratch: string
  }
}

const withoutServer = `
No Postgres server was found, so these tests run on the embedded database. The suites marked "[needs a server]"
(locks, races, roles, poolers and lost connections) are skipped. Install Postgres 15 or later, or set POSTGRES_BIN.
`

export default async (project: TestProject): Promise<() => void> => {
  // Node parses these at every start, and the many processes that tests start speak no TLS.
  delete process.env.NODE_EXTRA_CA_CERTS
  const bin = findPostgres()
  if (bin === undefined && process.env.CI) throw new Error("CI needs a real Postgres server, and none is installed.")
  const scratch = mkdtempSync(join(tmpdir(), "countersign-test-"))
  const server = bin === undefined ? undefined : await startPostgres(bin, { parent: process.env.POSTGRES_TMPDIR })
  if (server === undefined) {
    console.warn(withoutServer)
    await Effect.runPromise(Countersign.migrate({ dataDir: join(scratch, "template") }))
  } else {
    const admin = new pg.Pool({ connectionString: server.url })
    await admin.query("create database template").finally(() => admin.end())
    await Effect.runPromise(Countersign.migrate({ databaseUrl: new URL("template", server.url).href }))
  }
  project.provide("serverUrl", server?.url ?? null)
  project.provide("scratch", scratch)
  return () => {
    if (server === undefined) console.warn(withoutServer)
    server?.stop()
    rmSync(scratch, { recursive: true, force: true })
  }
}
