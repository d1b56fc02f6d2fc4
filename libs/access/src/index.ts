export * from "./Deployments.js"
