export * from "./GateSource.js"
export * from "./ToolSource.js"
