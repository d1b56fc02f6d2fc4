export { applicationClientLayer } from "./ApplicationClient.js"
export { Database, type DatabaseService } from "./Database.js"
export * from "./Fragments.js"
export {
  ensureSchema,
  migrate,
  type Migrated,
  migrateWith,
  type MigrationReport,
  refuseNewerSchema
} from "./Migrator.js"
export { admitted, readSchemaState } from "./schema/Compatibility.js"
export { shipped } from "./schema/Migration.js"
export { postgresFolder } from "./embedded/DataDirectory.js"
export { makeImage, throwawayLayer } from "./Throwaway.js"
export { toUnavailable } from "./Outage.js"
export { enqueue, enqueueAlone, type Job, loadGraphile, outboxSchema, withTraceparent } from "./Outbox.js"
export type { SslMode } from "./Tls.js"
export { withOwnTypes } from "./Types.js"
export { sslModeOf } from "./Url.js"
export { connectElsewhere, type DatabaseOptions, defaultDataDir } from "./Pool.js"
export type { Queryable } from "./Driver.js"
