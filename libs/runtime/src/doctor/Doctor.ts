import { existsSync } from "node:fs"
import { Database, type DatabaseService, defaultDataDir, postgresFolder } from "@countersign/sql"
import { Context, Effect, Either, Exit, Layer, Scope } from "effect"
import { loadConfig } from "../ConfigFile.js"
import { checkRules } from "../RulesFile.js"
import { databaseLayer, withEnvironment } from "../Services.js"
import { checkClock, checkPooler, checkRole, checkTls } from "./Connection.js"
import { destinationsOf, type Named } from "./Destinations.js"
import { attempt, type Finding, ok, skipped, type Verdict } from "./Finding.js"
import { checkDeliveries, checkMasterKey, checkSchema, checkSigning, checkStorage } from "./Ledger.js"

type Findings = Effect.Effect<ReadonlyArray<Finding>>
type Check = (database: DatabaseService) => Effect.Effect<Verdict, unknown>

const runAll = (checks: ReadonlyArray<Named>, millis: number): Findings =>
  Effect.forEach(
    checks,
    ([name, check]) => Effect.map(Effect.merge(attempt(check, millis)), (verdict) => ({ name, ...verdict })),
    { concurrency: "unbounded" }
  )

const skipAll = (checks: Readonly<Record<string, unknown>>, why: string): ReadonlyArray<Finding> =>
  Object.keys(checks).map((name) => ({ name, ...skipped(why) }))

const on =
  (check: Effect.Effect<Verdict, unknown, Database | Scope.Scope>): Check =>
  (database) =>
    Effect.scoped(Effect.provideService(check, Database, database))

const onServer =
  (check: Check): Check =>
  (database) =>
    database.engine === "server" ? check(database) : Effect.succeed(skipped("The database is embedded."))

const ofConnection = {
  tls: onServer(checkTls),
  pooler: onServer(checkPooler),
  clock: onServer(checkClock),
  schema: on(checkSchema)
}

const ofLedger = {
  role: onServer(checkRole),
  storage: on(checkStorage),
  "master key": on(checkMasterKey),
  "signing key": on(checkSigning),
  deliveries: on(checkDeliveries)
}

const examineDatabase = (millis: number, scope: Scope.Scope): Findings =>
  Effect.gen(function* () {
    const without = (verdict: Verdict): ReadonlyArray<Finding> => [
      { name: "database", ...verdict },
      ...skipAll({ ...ofConnection, ...ofLedger }, "It needs the database.")
    ]
    const { databaseUrl, dataDir = defaultDataDir } = withEnvironment({})
    if (databaseUrl === undefined && !existsSync(postgresFolder(dataDir))) {
      const message = `DATABASE_URL is not set, and ${dataDir} holds no embedded database. Set it, or run \`countersign migrate\` to make one.`
      return without({ status: "failed", message })
    }
    const opened = yield* Effect.either(attempt(Layer.buildWithScope(databaseLayer({}), scope), millis))
    if (Either.isLeft(opened)) {
      const { status, message } = opened.left
      const remedy = databaseUrl === undefined ? "" : " Check DATABASE_URL, and that the server admits this machine."
      return without({ status, message: message.replace(/\.?$/, ".") + remedy })
    }
    const database = Context.get(opened.right, Database)
    const run = (checks: Readonly<Record<string, Check>>): Findings =>
      runAll(
        Object.entries(checks).map(([name, check]) => [name, check(database)]),
        millis
      )
    const first = yield* run(ofConnection)
    const isCurrent = first.some(({ name, status }) => name === "schema" && status === "ok")
    return [
      { name: "database", ...ok(`Postgres ${database.serverVersion}, ${database.engine}.`) },
      ...first,
      ...(isCurrent ? yield* run(ofLedger) : skipAll(ofLedger, "It needs the schema."))
    ]
  })

const examineConfiguration = (path: string | undefined, millis: number): Findings =>
  Effect.gen(function* () {
    const loaded = yield* Effect.either(attempt(loadConfig(path), millis))
    const config = Either.getOrElse(loaded, (): Either.Either.Right<typeof loaded> => ({}))
    const verdict = Effect.as(
      config.rules === undefined ? Effect.void : checkRules(config.rules),
      Either.match(loaded, {
        onLeft: (failure) => failure,
        onRight: () => ok(Object.keys(config).length === 0 ? "There is none, so no sink is checked." : "It loads.")
      })
    )
    return yield* runAll([["configuration", verdict], ...destinationsOf(config)], millis)
  })

/**
 * Checks the installation as this process sees it, and changes nothing. Checks run side by side, each for at most
 * `millis`, in six rounds at most.
 */
export const examine = (configPath: string | undefined, millis: number): Findings =>
  Effect.acquireUseRelease(
    Scope.make(),
    (scope) =>
      // The configuration is loaded first, since a process does that: it may set DATABASE_URL or a key.
      Effect.map(
        Effect.all([examineConfiguration(configPath, millis), examineDatabase(millis, scope)]),
        ([own, database]) => [...database, ...own]
      ),
    (scope) =>
      Effect.ignore(Effect.interruptible(attempt(Effect.uninterruptible(Scope.close(scope, Exit.void)), millis)))
  )
