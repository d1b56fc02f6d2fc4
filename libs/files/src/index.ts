export { tryLock } from "./FileLock.js"
export { ownSecret } from "./OwnSecret.js"
export * from "./WholeFile.js"
