import { readFileSync } from "node:fs"
import { serverDatabase, sqlOn } from "@countersign/testing"
import { Countersign } from "countersign"
import { Effect } from "effect"

export const script = (name: string) => readFileSync(new URL(`../../../infra/${name}.sql`, import.meta.url), "utf8")

export const installWithRoles = async () => {
  const admin = await serverDatabase({ migrated: false })
  const as = (role: string) => Object.assign(new URL(admin), { username: `countersign_${role}` }).href
  await sqlOn(admin, script("roles"))
  await Effect.runPromise(Countersign.migrate({ databaseUrl: as("owner") }))
  return { admin, owner: as("owner"), app: as("app"), reader: as("reader") }
}
