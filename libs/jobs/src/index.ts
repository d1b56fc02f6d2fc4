export * from "./Worker.js"
export type { WorkerSettings } from "./Duties.js"
