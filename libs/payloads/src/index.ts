export * from "./Payloads.js"
