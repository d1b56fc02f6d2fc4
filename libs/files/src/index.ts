export { tryLock } from "./FileLock.js"
export { ownSecret } from "./OwnSecret.js"
export { packageVersion } from "./Version.js"
export * from "./WholeFile.js"
