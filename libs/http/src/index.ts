export { type App, makeApp } from "./App.js"
export { bodyBytes, guard, type Visit } from "./Guard.js"
export { type Origins } from "./Origins.js"
