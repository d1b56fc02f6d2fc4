// What start-up and `status` would say of a ledger, found without migrating it or making a key.
import { existsSync } from "node:fs"
import { ExporterService } from "@countersign/export"
import { readWarnings } from "@countersign/jobs"
import type { InvalidConfig, Unavailable } from "@countersign/model"
import { noMasterKey, peekKeyring, readKeyProblem } from "@countersign/payloads"
import { readLogStatus, signingKeyFile, SigningKeys, signingKeysLayer, unsignedCheckpoints } from "@countersign/sealing"
import { Database, ensureSchema, readSchemaState, shipped } from "@countersign/sql"
import { Context, Effect, Layer, type Scope } from "effect"
import { coreLayer } from "../Services.js"
import { failed, ok, type Verdict, warning } from "./Finding.js"

type Check = Effect.Effect<Verdict, InvalidConfig | Unavailable, Database>

export const checkSchema: Check = Effect.gen(function* () {
  if ((yield* Database).engine === "embedded" && (yield* readSchemaState(shipped())).pending.length > 0) {
    return warning("It is not current. The next command migrates it, as `countersign migrate` does.")
  }
  return ok(`Version ${yield* ensureSchema}.`)
})

export const checkStorage: Check = Effect.map(readWarnings, (warnings) => {
  if (warnings.length === 0) return ok("It takes writes, its stamps are not ahead, and it shows no sign of a failover.")
  // Stamps come right by themselves, and nothing is lost meanwhile.
  const say = warnings.every(({ code }) => code === "stamps_ahead") ? warning : failed
  return say(warnings.map(({ message }) => message).join(" "))
})

export const checkMasterKey: Check = Effect.gen(function* () {
  const database = yield* Database
  const keyring = yield* peekKeyring(process.env.COUNTERSIGN_MASTER_KEY, database.dataDir)
  const problem = yield* readKeyProblem(database, keyring)
  if (problem) return failed(problem.message)
  if (keyring.currentId !== null) return ok(`${keyring.currentId}, and no other is missing.`)
  return database.engine === "embedded" ? ok("The next command makes one.") : warning(`There is ${noMasterKey}`)
})

/** The key belongs to the workers alone, so this goes by what they have signed. One that is here must be readable. */
export const checkSigning: Check = Effect.gen(function* () {
  const database = yield* Database
  const dataDir = database.dataDir && existsSync(signingKeyFile(database.dataDir)) ? database.dataDir : undefined
  const keys = yield* Effect.flatMap(SigningKeys, ({ load }) => load).pipe(
    Effect.provide(signingKeysLayer({})),
    Effect.provideService(Database, { ...database, dataDir })
  )
  const { checkpoint, problem } = yield* readLogStatus
  if (problem !== null) return failed(problem)
  if (checkpoint?.signatures.length)
    return ok(`The latest checkpoint is signed by ${checkpoint.signatures.join(", ")}.`)
  if (checkpoint) return warning(`The latest checkpoint is ${unsignedCheckpoints}`)
  return warning(
    `There is no checkpoint yet. Run \`countersign worker\`${keys.length === 0 && database.engine === "server" ? ", with COUNTERSIGN_SIGNING_KEY" : ""}.`
  )
})

/** A probe cannot deliver, but a worker has tried to. */
export const checkDeliveries: Effect.Effect<Verdict, InvalidConfig | Unavailable, Database | Scope.Scope> = Effect.gen(
  function* () {
    const keyless = Layer.succeed(Database, { ...(yield* Database), dataDir: undefined })
    const services = yield* Layer.build(coreLayer({ masterKey: "", payloadBucket: null }, keyless))
    const exporters = yield* Context.get(services, ExporterService).list()
    const broken = exporters.flatMap(({ name, lastError }) => (lastError === null ? [] : [`${name}: ${lastError}`]))
    if (broken.length > 0) {
      return failed(
        `${broken.join(" ")} Mend the receiver, and if the exporter is paused, run \`countersign exporters resume NAME\`.`
      )
    }
    const paused = exporters.filter(({ state }) => state === "paused").map(({ name }) => name)
    return paused.length > 0
      ? warning(`Paused: ${paused.join(", ")}. Run \`countersign exporters resume NAME\`.`)
      : ok("No exporter's last attempt has failed.")
  }
)
