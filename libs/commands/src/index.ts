export type { CreatedCommandMetadata, CreatedResult } from "./CreatedCommand.js"
export * from "./CreatedCommandExecutor.js"
