export { bodyBytes, guard, type Visit } from "./Guard.js"
export { hostnameOf, type Origins } from "./Origins.js"
