import { randomBytes } from "node:crypto"
import { cpSync, mkdtempSync } from "node:fs"
import { join } from "node:path"
import pg from "pg"
import { describe, inject, onTestFinished, vi } from "vitest"
import type {} from "./globalSetup.js"

const hasServer: boolean = inject("serverUrl") !== null

/** A suite that one shared session cannot run. */
export const describeOnServer = (name: string, suite: () => void): void =>
  void describe.runIf(hasServer)(`${name} [needs a server]`, suite)

/** A new empty folder, which is removed after the run. */
export const scratchFolder = (): string => mkdtempSync(join(inject("scratch"), "t-"))

/** Runs SQL on a connection of its own, and returns the rows. */
export const sqlOn = async <Row extends pg.QueryResultRow>(
  databaseUrl: string,
  text: string,
  values?: Array<unknown>
): Promise<Array<Row>> => {
  const client = new pg.Client(databaseUrl)
  await client.connect()
  return (await client.query<Row>(text, values).finally(() => client.end())).rows
}

/** A connection of the test's own, until the test ends. */
export const connectTo = async (databaseUrl: string): Promise<pg.Client> => {
  const client = new pg.Client(databaseUrl)
  await client.connect()
  onTestFinished(() => client.end())
  return client
}

/** Resolves once some statement in this database is waiting in this way, so that a race can be staged. */
export const untilWaiting = async (databaseUrl: string, on: "Lock" | "Timeout"): Promise<void> => {
  const waiting = "select from pg_stat_activity where datname = current_database() and wait_event_type = $1"
  await vi.waitUntil(async () => (await sqlOn(databaseUrl, waiting, [on])).length > 0, { timeout: 30_000 })
}

const made: Array<string> = []

/** Left to the end of a run, the databases come to gigabytes, and take a minute to delete. One that is in use stays. */
export const dropDatabases = async (): Promise<void> => {
  const serverUrl = inject("serverUrl")
  if (serverUrl === null || made.length === 0) return
  const idle = "select name from unnest($1::text[]) as name except select datname from pg_stat_activity"
  for (const { name } of await sqlOn(serverUrl, idle, [made.splice(0)]))
    await sqlOn(serverUrl, `drop database if exists ${name}`)
}

/** The URL of a new database on the test server. */
export const serverDatabase = async ({ migrated = true } = {}): Promise<string> => {
  const serverUrl = inject("serverUrl")
  if (serverUrl === null) throw new Error("This test needs a server: put it in describeOnServer.")
  const name = `test_${randomBytes(8).toString("hex")}`
  await sqlOn(serverUrl, `create database ${name} ${migrated ? "template template strategy file_copy" : ""}`)
  made.push(name)
  return new URL(name, serverUrl).href
}

export interface TestDatabase {
  /** For `Countersign.layer` and `openLedger`. */
  readonly options: { readonly databaseUrl: string } | { readonly dataDir: string }
  /** For a child process. */
  readonly env: { readonly DATABASE_URL: string; readonly COUNTERSIGN_DATA_DIR: string }
}

/** A new migrated database: on the server if there is one, and otherwise embedded. */
export const testDatabase = async (): Promise<TestDatabase> => {
  if (hasServer) {
    const databaseUrl = await serverDatabase()
    return { options: { databaseUrl }, env: { DATABASE_URL: databaseUrl, COUNTERSIGN_DATA_DIR: "" } }
  }
  const dataDir = join(scratchFolder(), "data")
  cpSync(join(inject("scratch"), "template"), dataDir, { recursive: true })
  return { options: { dataDir }, env: { DATABASE_URL: "", COUNTERSIGN_DATA_DIR: dataDir } }
}
