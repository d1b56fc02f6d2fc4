export { type Checkpoint, Checkpoints, checkpointsLayer, type ConsumeOptions } from "./Checkpoints.js"
export * from "./Exporter.js"
export { jsonLinesFile, toJsonLines } from "./JsonLines.js"
export type { Sink } from "./Sink.js"
