export * from "./Worker.js"
