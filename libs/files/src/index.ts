export { FileError, tryLock } from "./FileLock.js"
export { ownSecret } from "./OwnSecret.js"
