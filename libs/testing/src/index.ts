export * from "./Databases.js"
export * from "./Harness.js"
export * from "./Postgres.js"
