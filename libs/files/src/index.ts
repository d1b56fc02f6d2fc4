export { FileError, tryLock } from "./FileLock.js"
