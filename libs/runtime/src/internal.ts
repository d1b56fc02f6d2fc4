// For this repository's own apps. The package exports none of it.
export { defaultConfigPath, loadConfig } from "./ConfigFile.js"
export type { CountersignConfig } from "./Config.js"
export { Countersign, type CountersignServices, servingLayer } from "./Layers.js"
export { coreLayer, type CoreServices, withEnvironment } from "./Services.js"
